from contextsafe.contracts.plan import CompiledPlan
from contextsafe.tasks.engine.step import BuildStep


class ShowPlan(BuildStep):
    """Only a pathway that names a plan has this step. A plan that does not hold is refused before any step runs."""

    name, files, model = "plan", ("compiled-plan.json",), CompiledPlan

    def settings(self) -> dict[str, object]:
        return {"plan": self.job.plan}

    def compute(self) -> CompiledPlan:
        assert self.job.plan
        return self.job.plan
