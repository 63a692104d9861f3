from contextsafe.contracts.base import Contract
from contextsafe.contracts.rulebook import Results, Rulebook
from contextsafe.tasks.divergence.origins import find_divergence
from contextsafe.tasks.engine.step import BuildStep, Step
from contextsafe.tasks.evaluation.task import Evaluate
from contextsafe.tasks.rules.task import ExpandRules


class FindDivergence(BuildStep):
    name = "divergence"

    def requires(self) -> dict[str, Step]:
        return {"results": self.clone(Evaluate), "rules": self.clone(ExpandRules)}

    def compute(self) -> dict[str, Contract]:
        steps = self.requires()
        return {
            "divergence.json": find_divergence(
                steps["rules"].load(Rulebook).stations, steps["results"].load(Results).results
            )
        }
