from contextsafe.contracts.base import Contract
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.rulebook import Rulebook
from contextsafe.tasks.engine.step import BuildStep, Step
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.task import MapBoundary
from contextsafe.tasks.rules.task import ExpandRules


def mapped_boundaries(step: BuildStep) -> dict[str, Step]:
    return {f"map:{name}": step.clone(MapBoundary, checkpoint=name) for name in step.job.workspace.pathway.boundaries}


class Evaluate(BuildStep):
    name = "evaluate"

    def requires(self) -> dict[str, Step]:
        return {**mapped_boundaries(self), "rules": self.clone(ExpandRules)}

    def compute(self) -> dict[str, Contract]:
        observed = [step.load(ObservationSet) for step in mapped_boundaries(self).values()]
        return {"results.json": evaluate(self.requires()["rules"].load(Rulebook), observed)}
