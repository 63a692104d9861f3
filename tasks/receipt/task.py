from functools import cached_property

from contextsafe.contracts.base import Contract
from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.rulebook import Results
from contextsafe.tasks.divergence.task import FindDivergence
from contextsafe.tasks.engine.step import BuildStep, Step
from contextsafe.tasks.evaluation.task import Evaluate
from contextsafe.tasks.plan.task import ValidatePlan
from contextsafe.tasks.receipt.assemble import Provenance, assemble, evidence_digest, provenance_of
from contextsafe.tasks.rules.task import ExpandRules


class IssueReceipt(BuildStep):
    name = "receipt"

    def requires(self) -> dict[str, Step]:
        plan = {"plan": self.clone(ValidatePlan)} if self.job.workspace.plan else {}
        return plan | {
            "results": self.clone(Evaluate),
            "rules": self.clone(ExpandRules),
            "divergence": self.clone(FindDivergence),
        }

    @cached_property
    def _provenance(self) -> Provenance:
        job = self.job
        evidence = {name: evidence_digest(each.sha256 for each in files) for name, files in job.sources.items()}
        return provenance_of(job.workspace, evidence, job.since)

    def settings(self) -> dict[str, object]:
        return {"provenance": self._provenance}

    def compute(self) -> dict[str, Contract]:
        steps = self.requires()
        rules = self.job.done[steps["rules"].name].record.outputs["rules.json"]
        return {
            "receipt.json": assemble(
                self._provenance, rules, steps["results"].load(Results), steps["divergence"].load(Divergence)
            )
        }
