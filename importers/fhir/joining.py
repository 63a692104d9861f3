"""Join the collected resources to their patients and orders, and make a record of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import AnyRawValue, Content, Mention, OrderKey, RawCode, RawResult
from contextsafe.contracts.terminology import SYNTHETIC_PREFIX
from contextsafe.contracts.values import LAB, SPCU
from contextsafe.importers.fhir.concepts import REFERENCE
from contextsafe.importers.fhir.links import Links, Node, id_in
from contextsafe.importers.fhir.paging import Page
from contextsafe.importers.fhir.standing import Standing
from contextsafe.importers.fhir.versions import newest_versions
from contextsafe.importers.intake import Intake
from contextsafe.importers.raw_values import ALL_OF_A_PATIENT, ALL_OF_A_RESULT, ALL_OF_AN_SPCU, questions
from contextsafe.importers.record import Field, Identifier, Name, Patient, Record

_WITH_CONTENTS = ("Patient", "ServiceRequest", "Observation", "DiagnosticReport")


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

    kind: str
    merged: tuple[str, ...] = ()
    order: OrderKey | None = None
    lists_results: bool = False
    standing: Standing | None = None


class _JoinedResource(Record):
    """By now the resource itself is gone from memory, and its patient is known by their case."""

    def __init__(self, node: Node, contents: tuple[Content, ...], with_clues: tuple[Field, ...]) -> None:
        self.place, self.feed, self.sent = node.place, node.facts.kind, node.updated
        self.patient, self.prose = node.patient or as_cases(node.cases), node.words.prose
        self._node, self._contents, self._with_clues = node, contents, with_clues

    def contents(self) -> tuple[Content, ...]:
        return self._contents

    def reported(self, index: int) -> datetime | None:
        return self._node.reported

    def text(self) -> tuple[Field, ...]:
        return self._with_clues

    def spare_text(self) -> tuple[Field, ...]:
        return self._node.words.spare_text


@lru_cache(maxsize=4096)
def as_cases(cases: tuple[str, ...], names: tuple[Name, ...] = (), birth_date: Field | None = None) -> Patient:
    """A patient who is known to be these cases. Resends share one."""
    return Patient(tuple(Identifier(SYNTHETIC_PREFIX + case_id) for case_id in cases), names, birth_date)


def joined_records(collected: Collected, intake: Intake, file_names: dict[str, str]) -> Iterator[Record]:
    """The newest version of each resource of a test patient. A Patient's earlier versions are only counted."""
    patients = Links([*(node for node in collected.nodes if node.facts.kind == "Patient"), *collected.strangers])
    for node in collected.nodes:
        try:
            node.cases = _subject_cases(node, patients, intake)
        except Refusal as refusal:
            sha256, pointer = node.place
            raise refusal.inside(pointer).inside(file_names[sha256]) from None

    if binaries := [node for node in collected.nodes if node.facts.kind == "Binary"]:
        _give_to_their_patients(binaries, collected.nodes)
    ours = [node for node in collected.nodes if node.cases]
    current = list(newest_versions(ours, collected.deletions, collected.histories))
    joiner = _Joiner(current, intake)
    earlier_patients = {node for node in ours if node.facts.kind == "Patient"}.difference(current)
    intake.counts["records"] += len(earlier_patients)
    for node in current:
        intake.counts["invalid_resources"] += not node.facts.valid
        if joiner.is_about_another(node):
            yield _JoinedResource(node, (), ())
        else:
            yield _JoinedResource(node, joiner.contents(node), node.words.with_clues)


def _give_to_their_patients(binaries: list[Node], nodes: list[Node]) -> None:
    """A Binary is about the patient whose document or report it is attached to."""
    links = Links(binaries)
    for node in nodes:
        for url in node.references("attachment") if node.cases else ():
            for binary in links.targets(node, url):
                binary.cases = tuple(sorted({*binary.cases, *node.cases}))


def _subject_cases(node: Node, patients: Links, intake: Intake) -> tuple[str, ...]:
    """A reference to a Patient that was exported says more than an identifier beside it."""
    if not node.subject:
        return node.cases
    owners = {patient.cases for patient in patients.targets(node, node.subject)}
    if node.cases and owners != {()}:
        return node.cases
    if len(owners) > 1:
        cause = "two different patients in these exports have the id that this subject names"
        raise Refusal("ambiguous_reference", "subject", cause, "Give each server's exports a boundary of its own.")
    return owners.pop() if owners else intake.gate.admit(Patient((), server_id=id_in(node.subject))).cases


class _Joiner:
    def __init__(self, nodes: list[Node], intake: Intake) -> None:
        self._intake = intake
        self._questions = questions(intake.local_fields).keys()
        self._links = Links(nodes)
        self._made: dict[tuple[_Joined, object], tuple[Content, ...]] = {}
        self._report_of: dict[Node, Node] = {}
        self._merged: dict[Node, set[str]] = {}
        for node in nodes:
            if node.facts.kind == "DiagnosticReport":
                self._report_of |= dict.fromkeys(self._linked(node, "result"), node)
            elif node.facts.kind == "Patient":
                for other in self._linked(node, "replaces") + self._linked(node, "replaced-by"):
                    self._merged.setdefault(node, set()).update(other.cases)
                    self._merged.setdefault(other, set()).update(node.cases)

    def contents(self, node: Node) -> tuple[Content, ...]:
        if node.facts.kind not in _WITH_CONTENTS or node.standing == "no evidence":
            return ()
        joined, values = self._join(node), node.facts.values
        # Resends share their values, except those that name a supporting observation afresh each time.
        key: object = id(node.facts)
        if node.facts.has_support:
            values = tuple(self._followed(value, node) for value in values)
            key = values, node.facts.mentions
        made = self._made.get((joined, key))
        if made is None:
            is_answer = not self._questions.isdisjoint(node.facts.codes)
            made = self._made[joined, key] = _contents(joined, values, node.facts.mentions, is_answer)
        return made

    def _linked(self, node: Node, element: str) -> list[Node]:
        if not node.links:
            return []
        return [target for name, url in node.links if name == element for target in self._links.targets(node, url)]

    def is_about_another(self, node: Node) -> bool:
        """Whether it is an answer whose focus is someone else."""
        focus = node.references("focus") if node.facts.kind == "Observation" else None
        if not focus or node.subject in focus:
            return False
        return not any(target.cases == node.cases for target in self._linked(node, "focus"))

    def _join(self, node: Node) -> _Joined:
        kind = node.facts.kind
        if kind == "Patient":
            return _Joined(kind, tuple(sorted({*node.cases, *self._merged.get(node, ())})), standing=node.standing)
        lists_results = kind == "DiagnosticReport" and bool(node.references("result"))
        requests = self._requests(node)
        # What befalls an order or a report befalls its results. A result shows that a hold has ended.
        above = [*requests, *filter(None, [self._report_of.get(node)])]
        fallen = (other.standing for other in above if other.standing in ("void", "no evidence"))
        standing = node.standing or next(fallen, None)
        return _Joined(kind, (), self._order(node, requests), lists_results, standing)

    def _requests(self, node: Node) -> list[Node]:
        """The resource's own orders, else its report's, else its specimen's."""
        if node.facts.kind == "ServiceRequest":
            return [node]
        found = self._linked(node, "basedOn")
        if not found and node in self._report_of:
            found = self._linked(self._report_of[node], "basedOn")
        if not found:
            for specimen in self._linked(node, "specimen"):
                found += self._linked(specimen, "request")
        return [request for request in found if request.facts.kind == "ServiceRequest"]

    def _order(self, node: Node, requests: list[Node]) -> OrderKey:
        specimens: list[str] = []
        for specimen in self._linked(node, "specimen"):  # Another patient's is the wrong one, whatever its number.
            specimens += specimen.ids if specimen.cases == node.cases else [SYNTHETIC_PREFIX + specimen.cases[0]]
        is_a_report = node.facts.kind == "DiagnosticReport"
        also_named = () if node.facts.kind == "Observation" else node.facts.also_named
        if len({(request.ids, request.facts.codes) for request in requests}) == 1:
            request = requests[0]
            linked = [request, *self._linked(node, "result")] if is_a_report else [request]
            owner = next((other.cases[0] for other in linked if other.cases != node.cases), None)
            also_named += node.facts.codes if is_a_report else ()
            # A report that lists another patient's result is filed under the wrong patient too.
            ids = request.ids if owner is None or request.cases != node.cases else ()
            return OrderKey(ids, request.facts.codes, owner, tuple(specimens), also_named)
        # The order is not exported, or a specimen or report serves several. Then only ids and codes can tell.
        unexported = () if requests else map(id_in, node.references("basedOn"))
        ids = self._intake.gate.kept_ids([*node.ids, *unexported])
        report = node if is_a_report else self._report_of.get(node)
        return OrderKey(ids, report.facts.codes if report else (), None, tuple(specimens), also_named)

    def _followed(self, value: AnyRawValue, node: Node) -> AnyRawValue:
        """The value, with the code of each supporting observation in place of the reference to it."""
        if not isinstance(value, RawCode):
            return value
        codes: list[str] = []
        unreadable = value.unreadable or ()
        for link in value.support or ():
            if not link.startswith(REFERENCE):
                codes.append(link)
            elif targets := self._links.targets(node, link.removeprefix(REFERENCE)):
                codes += [code for target in targets if target.cases == node.cases for code in target.facts.codes]
            elif "supporting_observation_ids" not in unreadable:
                unreadable += ("supporting_observation_ids",)
        return replace(value, support=tuple(dict.fromkeys(codes)) or None, unreadable=unreadable or None)


def _contents(
    joined: _Joined, values: tuple[AnyRawValue, ...], mentions: tuple[Mention, ...], is_answer: bool
) -> tuple[Content, ...]:
    order, is_void = joined.order, joined.standing == "void"
    if order is None:
        return (Content(ALL_OF_A_PATIENT, values, merged_with=joined.merged, is_void=is_void, mentions=mentions),)
    # An answer to a question is about the patient, unless it is an SPCU that names its order.
    spcu_is_the_orders = bool(order.ids or order.tests) or not is_answer
    of_order: list[AnyRawValue] = []
    of_patient: list[AnyRawValue] = []
    for value in values:
        if isinstance(value, RawResult):
            status = "entered-in-error" if joined.standing == "no evidence" else value.status
            of_order.append(replace(value, specimens=order.specimens or None, status=status))
        elif value.concept == SPCU and spcu_is_the_orders:
            of_order.append(value)
        else:
            of_patient.append(value)
    contents = [Content((), tuple(of_patient))] if of_patient else []
    if of_order or joined.kind != "Observation":
        content = Content(_carries(joined, of_order), tuple(of_order), order, is_void=is_void, mentions=mentions)
        contents.append(replace(content, undelivered="pending") if joined.standing == "on hold" else content)
    return tuple(contents)


def _carries(joined: _Joined, values: list[AnyRawValue]) -> tuple[str, ...]:
    if joined.kind == "ServiceRequest":
        return (ALL_OF_AN_SPCU,)
    # A report shows that a result is lacking only if it lists none; one that it lists may just not be exported.
    is_empty_report = joined.kind == "DiagnosticReport" and not joined.lists_results
    return (ALL_OF_A_RESULT,) if is_empty_report or any(value.concept == LAB for value in values) else ()
