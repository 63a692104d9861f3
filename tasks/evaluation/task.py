from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.rulebook import Results, Rulebook
from contextsafe.tasks.engine.step import BuildStep, Needs
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.task import MapBoundary
from contextsafe.tasks.rules.task import ExpandRules


class Evaluate(BuildStep):
    name, files, model = "evaluate", ("results.json",), Results

    def needs(self) -> Needs:
        mapped = [self.clone(MapBoundary, boundary=name) for name in self.job.workspace.pathway.boundaries]
        return {"observed": mapped, "rules": self.clone(ExpandRules)}

    def compute(self, observed: list[ObservationSet], rules: Rulebook) -> Results:
        return evaluate(rules, observed)
