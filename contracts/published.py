"""The documents that have a published JSON Schema."""

from contextsafe.contracts.approval import Approvals, CompiledPack, PackManifest
from contextsafe.contracts.base import Contract
from contextsafe.contracts.build import Manifest, Sources
from contextsafe.contracts.canonical import readable_json
from contextsafe.contracts.case import Case
from contextsafe.contracts.delta import Delta
from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.evidence import Capture, KeptBuild
from contextsafe.contracts.lab_table import LabTable
from contextsafe.contracts.mapping import CompiledProfile, MappingProfile
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.pack import Assertions, PackHeader
from contextsafe.contracts.pathway import Pathway
from contextsafe.contracts.plan import CompiledPlan, Engagement, Plan, Preflight
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import LoggedEvent, ReviewEvent, ReviewState
from contextsafe.contracts.rulebook import Results, Rulebook
from contextsafe.contracts.rules import RuleSet
from contextsafe.contracts.selftest import SelfTest
from contextsafe.contracts.signatures import DsseEnvelope, Statement, Trust
from contextsafe.contracts.upkeep import CleanupReport, Diagnostics, EventSummary, SupportBundle

DOCUMENTS: dict[str, type[Contract]] = {
    "approvals": Approvals,
    "assertions": Assertions,
    "capture": Capture,
    "case": Case,
    "cleanup": CleanupReport,
    "compiled-mapping": CompiledProfile,
    "compiled-pack": CompiledPack,
    "compiled-plan": CompiledPlan,
    "delta": Delta,
    "diagnostics": Diagnostics,
    "divergence": Divergence,
    "engagement": Engagement,
    "event-summary": EventSummary,
    "kept-build": KeptBuild,
    "lab-table": LabTable,
    "logged-review-event": LoggedEvent,
    "manifest": Manifest,
    "mapping-profile": MappingProfile,
    "observation-set": ObservationSet,
    "pack-header": PackHeader,
    "pack-manifest": PackManifest,
    "pathway": Pathway,
    "plan": Plan,
    "preflight": Preflight,
    "reading": Reading,
    "receipt": Receipt,
    "results": Results,
    "review-event": ReviewEvent,
    "review-state": ReviewState,
    "rule-set": RuleSet,
    "rulebook": Rulebook,
    "selftest": SelfTest,
    "signatures": DsseEnvelope,
    "sources": Sources,
    "statement": Statement,
    "support-bundle": SupportBundle,
    "trust": Trust,
}


def generated_schema(name: str) -> bytes:
    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:contextsafe:schema:{name}",
    }
    return readable_json(header | DOCUMENTS[name].model_json_schema())
