"""docs/pack.md and docs/outcomes.md say what the data says."""

import re
from pathlib import Path
from typing import get_args

import pytest

from contextsafe.contracts.outcomes import Reason
from contextsafe.contracts.rules import Predicate, RuleSet
from contextsafe.fixtures.hospital.faults import FAULTS, GATE_FAULTS
from contextsafe.tasks.engine.workspace import Workspace
from support import pack

DOCS = Path(__file__).parent.parent / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def example(name, language, number=0):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[number]


def tables():
    def orders(case):
        return ", ".join(f"{order.test} {order.position}" for order in case.orders) or "none"

    return {
        "Cases": [(case.case_id, case.title, orders(case)) for case in pack().cases],
        "Assertions": [(each.id, each.holds) for each in pack().assertions],
        "Faults": [(f.id, f.title, ", ".join(f"`{reason}`" for reason in f.reasons)) for f in FAULTS.values()],
        "Faults that a gate stops": [(fault_id, *rest) for fault_id, rest in GATE_FAULTS.items()],
    }


@pytest.mark.parametrize("heading", tables())
def test_a_table_lists_exactly_what_the_pack_has(heading):
    section = page("pack.md").split(f"## {heading}\n")[1].split("\n#")[0]

    rows = [line for line in section.splitlines() if line.startswith("|")][2:]

    assert rows == [f"| {' | '.join(row)} |" for row in tables()[heading]]


def test_every_reason_and_predicate_is_explained():
    text = page("outcomes.md")

    assert [name for name in (*get_args(Reason), *get_args(Predicate)) if f"`{name}`" not in text] == []


def test_the_example_lab_table_and_case_make_a_pack(site):
    for case in (site.folder / "pack/cases").iterdir():
        case.unlink()
    site.write("pack/lab-table.csv", example("pack.md", "csv"))
    site.write("pack/cases/LOCAL-001.toml", example("pack.md", "toml"))

    own = Workspace.open(site.pathway).pack

    [case] = own.cases
    result = own.lab_table.expected(case, case.orders[0], case.birth_date).result
    assert (result.value, result.high, result.flag) == ("64.0", "63.0", "H")


def test_the_example_mapping_and_rule_are_accepted(site):
    site.write("mappings/lis.json", example("outcomes.md", "json"))
    site.configure("lis_return", 'mapping = "mappings/lis.json"')
    site.write("pack/rules/ours.json", example("outcomes.md", "json", 1))
    [rule] = RuleSet.model_validate_json(example("outcomes.md", "json", 1)).rules

    assert [each.status for each in site.payload().results if each.rule_id == rule.rule_id] == ["pass"]
