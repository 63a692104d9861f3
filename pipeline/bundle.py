"""The three inputs that `validate` and `evaluate` share."""

from pathlib import Path
from typing import Any

from contextsafe.contracts.case import Case
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.rules import RuleSet
from contextsafe.pipeline.options import path_option
from contextsafe.tasks.engine.documents import read_document


def bundle_options(command: Any) -> Any:
    command = path_option("--rules", "A rule set.")(command)
    command = path_option("--observations", "An observation set. Give one for each boundary.", multiple=True)(command)
    return path_option("--case", "The test patient.")(command)


def read_bundle(case: Path, observations: tuple[Path, ...], rules: Path) -> tuple[Case, list[ObservationSet], RuleSet]:
    observed = [read_document(path, ObservationSet) for path in observations]
    return read_document(case, Case), observed, read_document(rules, RuleSet)
