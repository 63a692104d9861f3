from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.rulebook import Results, Rulebook
from contextsafe.tasks.divergence.origins import find_divergence
from contextsafe.tasks.engine.step import BuildStep, Needs
from contextsafe.tasks.evaluation.task import Evaluate
from contextsafe.tasks.rules.task import ExpandRules


class FindDivergence(BuildStep):
    name, files, model = "divergence", ("divergence.json",), Divergence

    def needs(self) -> Needs:
        return {"results": self.clone(Evaluate), "rules": self.clone(ExpandRules)}

    def compute(self, results: Results, rules: Rulebook) -> Divergence:
        return find_divergence(rules.follows, results.results)
