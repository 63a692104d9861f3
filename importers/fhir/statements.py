"""Join the collected resources to their patients and orders, and state what each says."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import OrderKey, Statement, Token
from contextsafe.contracts.values import LAB, SPCU
from contextsafe.importers.fhir.concepts import REFERENCE
from contextsafe.importers.fhir.links import Links, Node, id_in
from contextsafe.importers.fhir.paging import Page
from contextsafe.importers.fhir.versions import newest_versions
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.tokens import ALL_OF_A_PATIENT, ALL_OF_A_RESULT, ALL_OF_AN_SPCU, questions


@dataclass
class Collected:
    """`strangers` are other patients who share an id with one of ours. Nothing else of theirs is kept."""

    nodes: list[Node] = field(default_factory=list)
    strangers: list[Node] = field(default_factory=list)
    deletions: list[Node] = field(default_factory=list)
    histories: set[str] = field(default_factory=set)
    pages: list[Page] = field(default_factory=list)

    def extend(self, other: "Collected") -> None:
        self.nodes += other.nodes
        self.strangers += other.strangers
        self.deletions += other.deletions
        self.histories |= other.histories
        self.pages += other.pages


class _Joined(NamedTuple):
    """What a resource's links add to its own facts."""

    cases: tuple[str, ...]
    kind: str
    merged: tuple[str, ...] = ()
    order: OrderKey | None = None
    specimens: tuple[str, ...] = ()
    lists_results: bool = False


def add_statements(collected: Collected, intake: Intake, tally: Tally, file_names: dict[str, str]) -> None:
    def placed(refusal: Refusal, node: Node) -> Refusal:
        sha256, pointer = node.place
        return refusal.inside(pointer).inside(file_names[sha256])

    patients = Links([*(node for node in collected.nodes if node.facts.kind == "Patient"), *collected.strangers])
    for node in collected.nodes:
        try:
            node.cases = node.cases or _subject_cases(node, patients, intake)
        except Refusal as refusal:
            raise placed(refusal, node) from None
    ours = [node for node in collected.nodes if node.cases]
    current = list(newest_versions(ours, collected.deletions, collected.histories))
    joiner = _Joiner(current, intake)
    for node in current:
        tally.counts["records"] += node.facts.kind != "Patient"  # The gate has counted those.
        tally.counts["invalid_resources"] += not node.facts.valid
        try:
            for statement in (*joiner.statements(node), *node.leaks):
                tally.add(statement, node.place, node.updated, node.reported)
        except Refusal as refusal:
            raise placed(refusal, node) from None


def _subject_cases(node: Node, patients: Links, intake: Intake) -> tuple[str, ...]:
    owners = {patient.cases for patient in patients.targets(node, node.subject)}
    if len(owners) > 1:
        cause = "two different patients in these exports have the id that this subject names"
        raise Refusal("ambiguous_reference", "subject", cause, "Give each server's exports a boundary of its own.")
    return owners.pop() if owners else intake.gate.admit([], [], id_in(node.subject)).cases


class _Joiner:
    def __init__(self, nodes: list[Node], intake: Intake) -> None:
        self._intake = intake
        self._questions = questions(intake.settings.fields).keys()
        self._links = Links(nodes)
        self._made: dict[tuple[_Joined, object], list[Statement]] = {}
        self._report_of: dict[Node, Node] = {}
        self._merged: dict[Node, set[str]] = {}
        for node in nodes:
            if node.facts.kind == "DiagnosticReport":
                self._report_of |= dict.fromkeys(self._linked(node, "result"), node)
            elif node.facts.kind == "Patient":
                for other in self._linked(node, "replaces") + self._linked(node, "replaced-by"):
                    self._merged.setdefault(node, set()).update(other.cases)
                    self._merged.setdefault(other, set()).update(node.cases)

    def statements(self, node: Node) -> list[Statement]:
        if node.facts.kind == "Specimen" or self._is_about_another(node):
            return []
        joined, tokens = self._join(node), node.facts.tokens
        # Resends share their tokens, except those that name a supporting observation afresh each time.
        content: object = id(tokens)
        if any(token.support for token in tokens):
            content = tokens = tuple(self._followed(token, node) for token in tokens)
        made = self._made.get((joined, content))
        if made is None:
            is_answer = not self._questions.isdisjoint(node.facts.codes)
            stated = (each for case_id in node.cases for each in _stated(case_id, joined, tokens, is_answer))
            made = self._made[joined, content] = list(map(self._intake.accept, stated))
        return made

    def _linked(self, node: Node, element: str) -> list[Node]:
        if not node.links:
            return []
        return [target for name, url in node.links if name == element for target in self._links.targets(node, url)]

    def _is_about_another(self, node: Node) -> bool:
        """A retired duplicate of the same patient, or an answer whose focus is someone else."""
        if node.facts.kind == "Patient":
            return any(other is not node and other.cases == node.cases for other in self._linked(node, "replaced-by"))
        focus = node.references("focus")
        if not focus or node.subject in focus:
            return False
        return not any(target.cases == node.cases for target in self._linked(node, "focus"))

    def _join(self, node: Node) -> _Joined:
        kind = node.facts.kind
        if kind == "Patient":
            return _Joined(node.cases, kind, tuple(sorted({*node.cases, *self._merged.get(node, ())})))
        specimens = tuple(each for specimen in self._linked(node, "specimen") for each in specimen.ids)
        lists_results = kind == "DiagnosticReport" and bool(node.references("result"))
        return _Joined(node.cases, kind, (), self._order(node), specimens, lists_results)

    def _requests(self, node: Node) -> list[Node]:
        """The resource's own orders, else its report's, else its specimen's."""
        if node.facts.kind == "ServiceRequest":
            return [node]
        found = self._linked(node, "basedOn")
        if not found and node in self._report_of:
            found = self._linked(self._report_of[node], "basedOn")
        if not found:
            found = [each for specimen in self._linked(node, "specimen") for each in self._linked(specimen, "request")]
        return [each for each in found if each.facts.kind == "ServiceRequest"]

    def _order(self, node: Node) -> OrderKey:
        requests = self._requests(node)
        if len({(request.ids, request.facts.codes) for request in requests}) == 1:
            request = requests[0]
            owner = None if request.cases == node.cases else request.cases[0]
            return OrderKey(request.ids, request.facts.codes, owner)
        # The order is not exported, or a specimen or report serves several. Then only ids and codes can tell.
        unexported = () if requests else map(id_in, node.references("basedOn"))
        ids = self._intake.gate.kept_ids([*node.ids, *unexported])
        report = node if node.facts.kind == "DiagnosticReport" else self._report_of.get(node)
        return OrderKey(ids, report.facts.codes if report else ())

    def _followed(self, token: Token, node: Node) -> Token:
        """The token, with the code of each supporting observation in place of the reference to it."""
        codes: list[str] = []
        unreadable = token.unreadable or ()
        for each in token.support or ():
            if not each.startswith(REFERENCE):
                codes.append(each)
            elif targets := self._links.targets(node, each.removeprefix(REFERENCE)):
                codes += [code for target in targets if target.cases == node.cases for code in target.facts.codes]
            elif "supporting_observation_ids" not in unreadable:
                unreadable += ("supporting_observation_ids",)
        return replace(token, support=tuple(dict.fromkeys(codes)) or None, unreadable=unreadable or None)


def _stated(case_id: str, joined: _Joined, tokens: tuple[Token, ...], is_answer: bool) -> list[Statement]:
    kind, order = joined.kind, joined.order
    if order is None:
        others = tuple(other for other in joined.merged if other != case_id)
        return [Statement(case_id, "fhir", kind, ALL_OF_A_PATIENT, tokens, merged_with=others)]
    # An answer to a question is about the patient, unless it is an SPCU that names its order.
    spcu_is_the_orders = bool(order.ids or order.tests) or not is_answer
    of_order: list[Token] = []
    of_patient: list[Token] = []
    for token in tokens:
        if token.concept == LAB:
            of_order.append(replace(token, specimens=joined.specimens or None))
        elif token.concept == SPCU and spcu_is_the_orders:
            of_order.append(token)
        else:
            of_patient.append(token)
    statements = [Statement(case_id, "fhir", kind, (), tuple(of_patient))] if of_patient else []
    if of_order or kind != "Observation":
        statements.append(Statement(case_id, "fhir", kind, _carries(joined, of_order), tuple(of_order), order))
    return statements


def _carries(joined: _Joined, tokens: list[Token]) -> tuple[str, ...]:
    if joined.kind == "ServiceRequest":
        return (ALL_OF_AN_SPCU,)
    # A report shows that a result is lacking only if it lists none; one that it lists may just not be exported.
    is_empty_report = joined.kind == "DiagnosticReport" and not joined.lists_results
    return (ALL_OF_A_RESULT,) if is_empty_report or any(token.concept == LAB for token in tokens) else ()
