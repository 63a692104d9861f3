from contextsafe.contracts.base import Contract
from contextsafe.tasks.engine.step import BuildStep


class ValidatePlan(BuildStep):
    """Only a pathway that names a plan has this step."""

    name = "plan"

    def settings(self) -> dict[str, object]:
        return {"plan": self.job.workspace.plan}

    def compute(self) -> dict[str, Contract]:
        plan = self.job.workspace.plan
        return {"compiled-plan.json": plan} if plan else {}
