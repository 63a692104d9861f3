from functools import cached_property

from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Results
from contextsafe.tasks.divergence.task import FindDivergence
from contextsafe.tasks.engine.step import BuildStep, Needs
from contextsafe.tasks.evaluation.task import Evaluate
from contextsafe.tasks.receipt.assemble import Provenance, assemble, evidence_digests, provenance_of
from contextsafe.tasks.rules.task import ExpandRules


class IssueReceipt(BuildStep):
    name, files, model = "receipt", ("receipt.json",), Receipt

    def needs(self) -> Needs:
        needs = {
            "results": self.clone(Evaluate),
            "rules": self.clone(ExpandRules),
            "divergence": self.clone(FindDivergence),
        }
        if not self.job.plan:
            return needs
        from contextsafe.tasks.plan.task import ShowPlan

        return {"plan": self.clone(ShowPlan), **needs}

    def settings(self) -> dict[str, object]:
        return {"provenance": self._provenance}

    def compute(self, results: Results, divergence: Divergence, **only_hashed: object) -> Receipt:
        rules_sha256 = self.job.finished[ExpandRules.name].record.outputs["rules.json"]
        return assemble(self._provenance, rules_sha256, results, divergence)

    @cached_property
    def _provenance(self) -> Provenance:
        return provenance_of(self.job, evidence_digests(self.job.all_exports()))
