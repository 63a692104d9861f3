"""The outcome table: what one boundary's evidence means for one expected value."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.outcomes import NOT_SEEN, Reason, Status
from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.contracts.rulebook import Expectation, Station
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import LAB, NAME, presence
from contextsafe.tasks.evaluation.accounts import Account, gather, place_name, relevant_records, under_other_orders
from contextsafe.tasks.evaluation.differences import WHOLE, Background, Difference, expects_none, stands_for_x
from contextsafe.tasks.evaluation.evidence import Evidence, Record, Said, records_of
from contextsafe.tasks.evaluation.newest import result_of

Compare = Callable[[Said], Iterable[Difference]]

# A value that arrives must be whole, unless what it lacks is only its place among the patient's records.
_PLACING_FACETS = ("use", "context", "context_id")


@dataclass
class Problem:
    """Anything that keeps a rule on `facet` from passing. `seen` is what was there instead, if anything."""

    status: Status
    reason: Reason
    facet: str = WHOLE
    seen: str | None = None
    said: Sequence[Said] = ()
    records: Sequence[Record] = ()
    not_received_from: str | None = None


@dataclass
class Judgement:
    checkpoint: str
    problems: list[Problem] = field(default_factory=list)
    said: list[Said] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    pass_reason: Reason = "affirmative_evidence_match"

    def lack_of(self, facet: str) -> Problem | None:
        return next((each for each in self.problems if each.facet in (facet, WHOLE) and each.seen is None), None)


def gap(checkpoint: str, reason: Reason, status: Status = "indeterminate") -> Judgement:
    return Judgement(checkpoint, [Problem(status, reason)])


@dataclass
class Judge:
    """`upstream` holds this value's judgements at the earlier boundaries, nearest first."""

    expectation: Expectation
    station: Station
    evidence: Evidence
    background: Background
    upstream: Sequence[Judgement] = ()

    def judge(self, compare: Compare) -> Judgement:
        expectation, checkpoint = self.expectation, self.station.checkpoint
        records = self.evidence.records(checkpoint, expectation.case_id)
        if not records and not self.evidence.was_read(checkpoint):
            judgement = gap(checkpoint, "missing_evidence")
        elif expectation.concept == "patient":
            judgement = self._forbidden(records)
        elif not records and WITHOUT_ORDERS in self.station.may_omit and not self.background.case.orders:
            judgement = gap(checkpoint, "omission_allowed", "not_applicable")
        elif not records:
            judgement = gap(checkpoint, "missing_evidence")
        elif expectation.item == "forbidden":
            judgement = self._forbidden(records)
        else:
            judgement = self._compared(records, compare)
        judgement.problems += list(self._misplaced(records, judgement))
        if self.evidence.is_incomplete(checkpoint):
            # The missing part could hold anything, so only a wrong value that was seen still stands.
            wrong = [each for each in judgement.problems if each.status == "fail" and each.seen is not None]
            judgement.problems = [*wrong, Problem("indeterminate", "incomplete_export")]
        return judgement

    def _forbidden(self, records: list[Record]) -> Judgement:
        subject, checkpoint = self.expectation.concept, self.station.checkpoint
        said = [Said(each, record) for record in records for each in self._disclosures(record)]
        holders = records if subject == "patient" else records_of(said)
        problems = [Problem("fail", "disclosed", seen="", said=said, records=holders)] if holders else []
        return Judgement(checkpoint, problems, said, records, "confirmed_absent")

    def _disclosures(self, record: Record) -> list[Observation]:
        """An ended value discloses as much as a current one, and "declined" says that the question was asked."""
        subject, case = self.expectation.concept, self.background.case
        if subject not in (NAME, "legal_name"):
            return [each for each in record.of(subject) if presence(each.value) != "absent"]
        legal = fold(case.legal_name.given) if case.legal_name else ""
        usual = fold(case.concepts.name_to_use.value or "") if case.concepts.name_to_use else ""
        wanted, use = (usual, "usual") if subject == NAME else (legal, "legal")
        # Where the two names are the same, only its type makes it one or the other.
        return [
            each
            for each, name in record.names
            if each.state != "cleared"
            and (name.use == use or (wanted and legal != usual and fold(name.value or "") == wanted))
        ]

    def _misplaced(self, records: list[Record], judgement: Judgement) -> Iterator[Problem]:
        """A record that is tied to two cases fails both."""
        expectation = self.expectation
        if expectation.item == "forbidden":
            return
        if expectation.concept == NAME and (merged := [each for each in records if each.sighting.merged_with]):
            yield Problem("fail", "records_merged", "record", "", records=merged)
        is_known = any(each.reason == "wrong_patient" for each in judgement.problems)
        if expectation.concept == NAME and not is_known and (names := self._legal_names_of_others(records)):
            yield Problem("fail", "wrong_patient", "record", "", names, records_of(names))
        if expectation.concept == LAB:
            ours = self.evidence.filed_elsewhere(self.station.checkpoint, expectation.order_id or "")
            if misfiled := ours + [each for each in records if each.is_misfiled]:
                yield Problem("fail", "wrong_patient", "order", "", records=misfiled)
            if not judgement.said and (strays := under_other_orders(expectation, records)):
                yield Problem("fail", "wrong_order", WHOLE, "", strays, records_of(strays))

    def _legal_names_of_others(self, records: list[Record]) -> list[Said]:
        own = {fold(name) for name in self.background.case.given_names}
        legal = (Said(each, record) for record in records for each, name in record.names if name.use == "legal")
        named = ((said, fold(said.observation.value.value or "")) for said in legal)
        return [said for said, given in named if given in self.background.names and given not in own]

    def _compared(self, records: list[Record], compare: Compare) -> Judgement:
        expectation, checkpoint = self.expectation, self.station.checkpoint
        if expectation.concept == LAB and expectation.expected is None:
            return gap(checkpoint, "predeclared_not_applicable", "not_applicable")
        latest = self.station.sightings == "latest"
        accounts = gather(expectation, self.background.case, records, self.background.as_of, latest=latest)
        if not accounts:
            return self._without_room(records)
        said = [each for account in accounts for each in account.said]
        judgement = Judgement(checkpoint, said=said, records=[each for account in accounts for each in account.records])
        for account in accounts:
            judgement.problems += self._problems(account, compare)
        if any(stands_for_x(expectation.expected, each.observation) for each in said):
            judgement.pass_reason = "other_stands_for_x"
        elif expects_none(self.expectation):
            judgement.pass_reason = "confirmed_absent"
        return judgement

    def _without_room(self, records: list[Record]) -> Judgement:
        """The patient was sighted, but the order was not, or a table has no column for the value."""
        relevant = relevant_records(self.expectation, records)
        in_a_table = any(record.sighting.family == "table" for record in relevant or records)
        only_other_orders = not relevant and any(record.sighting.order for record in records)
        reason: Reason = "not_exported" if in_a_table and not only_other_orders else "missing_evidence"
        problem = self._excused(WHOLE) or Problem("indeterminate", reason, records=relevant)
        return Judgement(self.station.checkpoint, [problem], records=relevant or records)

    def _problems(self, account: Account, compare: Compare) -> Iterator[Problem]:
        if not account.said:
            if not expects_none(self.expectation):
                yield self._lacking(Difference(WHOLE, "value_dropped"), account)
            elif excused := self._excused(WHOLE):
                yield excused
            return
        if unsettled := self._unsettled(account):
            yield unsettled
            return
        if self._lost_its_status(account) and not self._excused(WHOLE):
            yield Problem("indeterminate", "ambiguous_evidence", "status", None, account.said, account.records)
        found: dict[Difference, list[Said]] = {}
        for each in account.said:
            for difference in compare(each):
                found.setdefault(difference, []).append(each)
            yield from self._unreadable(each)
        for difference, said in found.items():
            records = records_of(said)
            if difference.seen is not None:
                yield Problem("fail", difference.reason, difference.facet, difference.seen, said, records)
            elif difference.facet == WHOLE or len(said) == len(account.said) or self.expectation.concept == LAB:
                yield self._lacking(difference, Account(records, said))

    def _unsettled(self, account: Account) -> Problem | None:
        """Why there is no one value to compare, if there is none."""
        problem = partial(Problem, "indeterminate", said=account.said, records=account.records)
        statuses = {getattr(each.observation.value, "status", None) for each in account.said}
        if account.undecided:
            return problem("ambiguous_evidence")
        if "withdrawn" in statuses:
            return self._excused(WHOLE) or problem("result_withdrawn")
        if statuses == {"preliminary"}:
            return self._excused(WHOLE) or problem("preliminary_only")
        return None

    def _lost_its_status(self, account: Account) -> bool:
        """v2 and FHIR require a result's status. Without one, nobody can tell that it is final."""
        is_required = self.expectation.concept == LAB and account.family != "table"
        return is_required and not any(result_of(each.observation).status for each in account.said)

    def _unreadable(self, said: Said) -> Iterator[Problem]:
        for facet in said.observation.unreadable or ():
            # A period that cannot be read leaves it open whether the value is current.
            if facet in ("range", "period") or (facet != "value" and getattr(self.expectation.expected, facet, None)):
                excused = self._excused(facet) if facet == "supporting_observation_ids" else None
                yield excused or Problem("indeterminate", "ambiguous_evidence", facet, None, [said], records_of([said]))

    def _excused(self, facet: str) -> Problem | None:
        concept = self.expectation.concept
        general = concept if facet == WHOLE else f"{concept}.{facet}"
        particular = f"{concept}.{place_name(self.expectation, 'value' if facet == WHOLE else facet)}"
        listed = general in self.station.may_omit or particular in self.station.may_omit
        return Problem("not_applicable", "omission_allowed", facet) if listed else None

    def _lacking(self, difference: Difference, account: Account) -> Problem:
        facet = difference.facet
        room = place_name(self.expectation, facet)
        # Only a table can be without room for a facet. In v2 and FHIR, one that is not there was lost.
        has_room = facet == WHOLE or any(
            each.sighting.family != "table" or each.sighting.can_carry(self.expectation.concept, room)
            for each in account.records
        )
        problem = partial(Problem, facet=facet, said=account.said, records=account.records)
        if self._excused(facet) or ((facet in _PLACING_FACETS or not has_room) and self._excused(WHOLE)):
            return problem("not_applicable", "omission_allowed")
        if not has_room:
            return problem("indeterminate", "not_exported")
        if source := self._withheld_by(facet):
            return problem("indeterminate", "not_received", not_received_from=source)
        return problem("fail", difference.reason)

    def _withheld_by(self, facet: str) -> str | None:
        """The boundary that was allowed to leave this out, if an earlier one had it."""
        lacks = [(each, each.lack_of(facet)) for each in self.upstream]
        observed = [(each, lack) for each, lack in lacks if not lack or lack.reason not in NOT_SEEN]
        if not any(each.said and not lack for each, lack in observed):
            return None
        nearest, lack = observed[0]
        # A value that got here by another route was not withheld, so a facet that it lacks was lost.
        if lack is None or lack.facet != facet:
            return None
        return nearest.checkpoint if lack.status == "not_applicable" else lack.not_received_from
