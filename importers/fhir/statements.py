"""Join the collected resources to their patients and orders, and state what each says."""

from dataclasses import dataclass, field, replace

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import OrderKey, Statement, Token
from contextsafe.contracts.terminology import QUESTIONS
from contextsafe.contracts.values import LAB, SPCU
from contextsafe.importers.fhir.concepts import REFERENCE
from contextsafe.importers.fhir.links import Links, Node, newest_versions, without_version
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.tokens import ALL_OF_A_PATIENT, ALL_OF_A_RESULT, ALL_OF_AN_SPCU


@dataclass
class Collected:
    nodes: list[Node] = field(default_factory=list)
    strangers: list[Node] = field(default_factory=list)
    deletions: list[Node] = field(default_factory=list)
    histories: set[str] = field(default_factory=set)


def add_statements(collected: Collected, intake: Intake, tally: Tally, file_names: dict[str, str]) -> None:
    node = None
    try:
        patients = Links([*(each for each in collected.nodes if each.facts.kind == "Patient"), *collected.strangers])
        for node in collected.nodes:
            node.cases = node.cases or _subject_cases(node, patients, intake)
        current = list(
            newest_versions([each for each in collected.nodes if each.cases], collected.deletions, collected.histories)
        )
        joiner = _Joiner(current, intake)
        for node in current:
            tally.counts["records"] += node.facts.kind != "Patient"
            tally.counts["invalid_resources"] += not node.facts.valid
            for statement in joiner.statements(node):
                tally.add(statement, node.place, node.updated, node.reported)
    except Refusal as refusal:
        raise (refusal.inside(node.place[1]).inside(file_names[node.place[0]]) if node else refusal) from None


def _subject_cases(node: Node, patients: Links, intake: Intake) -> tuple[str, ...]:
    owners = {patient.cases for patient in patients.targets(node, node.subject)}
    if len(owners) > 1:
        cause = "two different patients in these exports have the id that this subject names"
        raise Refusal("ambiguous_reference", "subject", cause, "Give each server's exports a boundary of its own.")
    if owners:
        return owners.pop()
    return intake.gate.admit([], [], without_version(node.subject).rpartition("/")[2]).cases


class _Joiner:
    def __init__(self, nodes: list[Node], intake: Intake) -> None:
        self._intake = intake
        self._links = Links(nodes)
        self._made: dict[tuple[object, ...], list[Statement]] = {}
        self._report_of: dict[Node, Node] = {}
        self._merged: dict[Node, set[str]] = {}
        for node in nodes:
            if node.facts.kind == "DiagnosticReport":
                self._report_of |= dict.fromkeys(self._linked(node, "result"), node)
            elif node.facts.kind == "Patient":
                for other in self._linked(node, "replaces") + self._linked(node, "replaced-by"):
                    self._merged.setdefault(node, set()).update(other.cases)
                    self._merged.setdefault(other, set()).update(node.cases)

    def _linked(self, node: Node, name: str) -> list[Node]:
        return [target for link, url in node.links if link == name for target in self._links.targets(node, url)]

    def statements(self, node: Node) -> list[Statement]:
        kind = node.facts.kind
        if kind == "Specimen" or self._is_about_another(node):
            return []
        merged = tuple(sorted({*node.cases, *self._merged.get(node, ())})) if kind == "Patient" else ()
        order = None if kind == "Patient" else self._order(node)
        specimens = tuple(each for specimen in self._linked(node, "specimen") for each in specimen.ids)
        # A report shows that a result is lacking only if it lists none; one that it lists may just not be exported.
        lists_results = kind == "DiagnosticReport" and any(link == "result" for link, _ in node.links)
        tokens = [self._followed(token, node) if token.support else token for token in node.facts.tokens]
        supports = tuple((token.support, token.unreadable) for token in tokens if token.concept == SPCU)
        key = (
            node.cases,
            kind,
            merged,
            order,
            specimens,
            lists_results,
            supports,
            self._identity(node, supports),
        )
        if key not in self._made:
            tokens = [replace(t, specimens=specimens) if t.concept == LAB and specimens else t for t in tokens]
            self._made[key] = [
                self._intake.accept(statement)
                for case_id in node.cases
                for statement in _stated(case_id, node, tuple(tokens), order, merged, lists_results)
            ]
        return self._made[key]

    @staticmethod
    def _identity(node: Node, supports: tuple[object, ...]) -> object:
        """Resends share their tokens, except those that name a supporting observation afresh each time."""
        tokens = node.facts.tokens
        return tuple(replace(token, support=None) for token in tokens) if supports else id(tokens)

    def _is_about_another(self, node: Node) -> bool:
        """A retired duplicate of the same patient, or an answer whose focus is someone else."""
        if node.facts.kind == "Patient":
            return any(other.cases == node.cases for other in self._linked(node, "replaced-by"))
        focus = [url for link, url in node.links if link == "focus"]
        return bool(focus) and node.subject not in focus

    def _order(self, node: Node) -> OrderKey:
        report = self._report_of.get(node)
        requests = [node] if node.facts.kind == "ServiceRequest" else self._linked(node, "basedOn")
        requests = requests or (self._linked(report, "basedOn") if report else [])
        requests = requests or [
            r for specimen in self._linked(node, "specimen") for r in self._linked(specimen, "request")
        ]
        requests = [request for request in requests if request.facts.kind == "ServiceRequest"]
        # A specimen or a report may serve several orders. Then only the result's own code can tell which.
        if len({(request.ids, request.facts.codes) for request in requests}) == 1:
            request = requests[0]
            return OrderKey(request.ids, request.facts.codes, None if request.cases == node.cases else request.cases[0])
        unexported = (without_version(url).rpartition("/")[2] for link, url in node.links if link == "basedOn")
        ids = self._intake.gate.kept_ids([*node.ids, *(() if requests else unexported)])
        return OrderKey(ids, (report or node).facts.codes if report or node.facts.kind != "Observation" else ())

    def _followed(self, token: Token, node: Node) -> Token:
        codes: list[str] = []
        unreadable = token.unreadable or ()
        for each in token.support or ():
            if not each.startswith(REFERENCE):
                codes.append(each)
            elif targets := self._links.targets(node, each[1:]):
                codes += [code for target in targets if target.cases == node.cases for code in target.facts.codes]
            elif "supporting_observation_ids" not in unreadable:
                unreadable += ("supporting_observation_ids",)
        return replace(token, support=tuple(dict.fromkeys(codes)) or None, unreadable=unreadable or None)


def _stated(
    case_id: str,
    node: Node,
    tokens: tuple[Token, ...],
    order: OrderKey | None,
    merged: tuple[str, ...],
    lists_results: bool,
) -> list[Statement]:
    kind = node.facts.kind
    if order is None:
        others = tuple(other for other in merged if other != case_id)
        return [Statement(case_id, "fhir", kind, ALL_OF_A_PATIENT, tokens, merged_with=others)]
    # An answer to a question is about the patient, unless it is an SPCU that names its order.
    is_answer = not QUESTIONS.keys().isdisjoint(node.facts.codes)
    names_order = bool(order.ids or order.tests)
    own = tuple(t for t in tokens if t.concept == LAB or (t.concept == SPCU and (names_order or not is_answer)))
    answers = tuple(token for token in tokens if token not in own)
    has_result = any(token.concept == LAB for token in own) or (kind == "DiagnosticReport" and not lists_results)
    carries = (ALL_OF_AN_SPCU,) if kind == "ServiceRequest" else (ALL_OF_A_RESULT,) if has_result else ()
    statements = [Statement(case_id, "fhir", kind, (), answers)] if answers else []
    return (
        [*statements, Statement(case_id, "fhir", kind, carries, own, order)]
        if own or kind != "Observation"
        else statements
    )
