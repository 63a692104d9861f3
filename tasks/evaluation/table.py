"""The table "How a rule is decided" of docs/outcomes.md: a function for each row, in the table's order.

Several rows can fit at once, each for its own facet or feed. Of those that concern a rule, the most severe decides.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.outcomes import NOT_SEEN, Reason
from contextsafe.contracts.pack import Assertion, PackHeader
from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.contracts.values import LAB, LabResult
from contextsafe.tasks.evaluation.check import WHOLE, Check, Outcome
from contextsafe.tasks.evaluation.differences import stands_for_x
from contextsafe.tasks.evaluation.disclosures import disclosures
from contextsafe.tasks.evaluation.evidence import sightings_of
from contextsafe.tasks.evaluation.mix_ups import mix_ups
from contextsafe.tasks.evaluation.states import is_undecided, relevant_sightings, states

Observations = Sequence[Observation]
Sightings = Sequence[Sighting]

# A value that arrives must be whole, unless what it lacks is only its place among the patient's records.
_PLACING_FACETS = ("use", "context", "context_id")


def judge(check: Check) -> list[Outcome]:
    """The outcome of every row that fits. If anything was judged, one is a pass, for rules that no other concerns."""
    outcomes = (
        no_record_was_read(check)
        or forbidden_and_present(check)
        or forbidden_and_absent(check)
        or case_has_no_order(check)
        or patient_was_never_sighted(check)
        or _judge_the_states(check)
    )
    outcomes += tied_to_another_case(check, outcomes)
    return export_is_incomplete(check, outcomes) or outcomes


def _judge_the_states(check: Check) -> list[Outcome]:
    outcomes: list[Outcome] = []
    judged: list[Sighting] = []
    seen: list[Observation] = []
    for sightings, observations in states(check):
        outcomes += _judge_one_state(check, sightings, observations)
        judged += sightings
        seen += observations
    if not (judged or seen):  # No sighting has room for the value.
        relevant = relevant_sightings(check)
        judged = relevant or check.sightings
        lack = lacking_and_may_omit(check, WHOLE) or order_was_never_sighted(check, relevant) or no_such_column(WHOLE)
        outcomes.append(replace(lack, sightings=relevant))
    return [*outcomes, otherwise(check, seen, judged)]


def _judge_one_state(check: Check, sightings: Sightings, observations: Observations) -> Iterator[Outcome]:
    if not observations:
        if check.may_omit(WHOLE) or not check.expects_no_value:
            yield _judge_a_lack(check, Outcome("fail", "value_dropped", sightings=sightings))
    elif unsettled := not_one_state(check, sightings, observations) or not_final(check, sightings, observations):
        yield unsettled
    else:
        yield from result_has_no_status(check, sightings, observations)
        yield from facet_is_unreadable(check, observations)
        for difference in _differences(check, observations):
            if wrong := wrong_value(difference):
                yield wrong
            # One message of a feed may leave out a facet that another gives. Each result must be whole.
            elif difference.facet == WHOLE or check.concept == LAB or len(difference.observations) == len(observations):
                yield _judge_a_lack(check, difference)


def _differences(check: Check, observations: Observations) -> Iterator[Outcome]:
    """Each way of differing once, with the observations that differ in that way."""
    found: dict[Outcome, list[Observation]] = {}
    for observation in observations:
        for difference in check.compare(check, observation):
            found.setdefault(difference, []).append(observation)
    for difference, differing in found.items():
        yield replace(difference, observations=differing, sightings=sightings_of(differing))


def _judge_a_lack(check: Check, lack: Outcome) -> Outcome:
    facet, name = lack.facet, check.name_of(lack.facet)
    has_room = facet == WHOLE or any(sighting.has_a_place_for(check.concept, name) for sighting in lack.sightings)
    outcome = (
        lacking_and_may_omit(check, facet, or_all_of_it=facet in _PLACING_FACETS or not has_room)
        or (None if has_room else no_such_column(facet))
        or not_received(check, facet)
        or lacking(lack)
    )
    return replace(outcome, observations=lack.observations, sightings=lack.sightings)


# The rows.


def lapsed(pack: PackHeader | None, assertion: Assertion | None, as_of: date) -> list[Outcome]:
    """The assertion or pack has lapsed."""
    if pack and (lapse := pack.lifecycle.lapse(as_of)):
        return [Outcome("blocked", "pack_expired" if lapse == "expired" else "pack_withdrawn")]
    if assertion and (lapse := assertion.lapse(as_of)):
        return [Outcome("blocked", "assertion_expired" if lapse == "expired" else "assertion_withdrawn")]
    return []


def no_record_was_read(check: Check) -> list[Outcome]:
    """No record was read."""
    if _was_sighted(check) or check.evidence.count(check.boundary.checkpoint, "records"):
        return []
    return [Outcome("indeterminate", "missing_evidence")]


def forbidden_and_present(check: Check) -> list[Outcome]:
    """In `must_not_carry`, and present."""
    if not check.is_forbidden:
        return []
    disclosed = disclosures(check)
    holders = check.sightings if check.concept == "patient" else sightings_of(disclosed)
    if not holders:
        return []
    return [Outcome("fail", "disclosed", WHOLE, "", disclosed, holders), otherwise(check, disclosed, check.sightings)]


def forbidden_and_absent(check: Check) -> list[Outcome]:
    """In `must_not_carry`, and absent (a concept: only where the patient was sighted)."""
    if check.is_forbidden and (check.concept == "patient" or check.sightings):
        return [Outcome("pass", "confirmed_absent", sightings=check.sightings)]
    return []


def case_has_no_order(check: Check) -> list[Outcome]:
    """The case has no order, and is unsighted under `patients_without_orders`, or the rule is about a result."""
    if not _was_sighted(check):
        is_excused = WITHOUT_ORDERS in check.boundary.may_omit and not check.case.orders
        return [Outcome("not_applicable", "omission_allowed")] if is_excused else []
    if check.concept == LAB and check.expected is None:
        return [Outcome("not_applicable", "predeclared_not_applicable")]
    return []


def patient_was_never_sighted(check: Check) -> list[Outcome]:
    """The patient was never sighted."""
    return [] if _was_sighted(check) else [Outcome("indeterminate", "missing_evidence")]


def wrong_value(difference: Outcome) -> Outcome | None:
    """Any sighting has a wrong current value, or clears it.

    differences.py and lab_differences.py say why.
    """
    return None if difference.seen is None else difference


def tied_to_another_case(check: Check, outcomes: list[Outcome]) -> list[Outcome]:
    """A record, name or order is tied to another case, or a result to another order."""
    return [] if check.is_forbidden else list(mix_ups(check, outcomes))


def export_is_incomplete(check: Check, outcomes: list[Outcome]) -> list[Outcome]:
    """Part of the export is missing, such as a page of a FHIR search.

    The missing part could hold anything, so only a wrong value that was seen still stands.
    """
    if not check.evidence.count(check.boundary.checkpoint, "missing_parts"):
        return []
    standing = [outcome for outcome in outcomes if outcome.status == "pass" or wrong_value(outcome)]
    return [*standing, Outcome("indeterminate", "incomplete_export")]


def lacking_and_may_omit(check: Check, facet: str, *, or_all_of_it: bool = False) -> Outcome | None:
    """Lacking, and in `may_omit`."""
    if check.may_omit(facet) or (or_all_of_it and check.may_omit(WHOLE)):
        return Outcome("not_applicable", "omission_allowed", facet)
    return None


def order_was_never_sighted(check: Check, relevant: Sightings) -> Outcome | None:
    """The order was never sighted.

    Or the record that would hold the value was not. Only a format with no fixed room can lack a column instead.
    """
    has_only_other_orders = not relevant and any(sighting.order for sighting in check.sightings)
    name = check.name_of(WHOLE)
    has_room = all(sighting.has_a_place_for(check.concept, name) for sighting in relevant or check.sightings)
    return Outcome("indeterminate", "missing_evidence") if has_only_other_orders or has_room else None


def no_such_column(facet: str) -> Outcome:
    """The table has no such column."""
    return Outcome("indeterminate", "not_exported", facet)


def not_received(check: Check, facet: str) -> Outcome | None:
    """Lacking, where an earlier boundary had it and the one just before was allowed to leave it out."""
    lacks: dict[str, Outcome | None] = {}
    for boundary, outcomes in check.upstream.items():
        lack = _lack_among(outcomes, facet)
        if lack is None or lack.reason not in NOT_SEEN:
            lacks[boundary] = lack
    if None not in lacks.values():  # No earlier boundary had it.
        return None
    nearest, lack = next(iter(lacks.items()))
    # A value that got here by another route was not withheld, so a facet that it lacks was lost.
    if lack is None or lack.facet != facet:
        return None
    withheld_by = nearest if lack.status == "not_applicable" else lack.not_received_from
    return Outcome("indeterminate", "not_received", facet, not_received_from=withheld_by) if withheld_by else None


def not_one_state(check: Check, sightings: Sightings, observations: Observations) -> Outcome | None:
    """The values cannot be read as one state."""
    if is_undecided(check, sightings, observations):
        return Outcome("indeterminate", "ambiguous_evidence", WHOLE, None, observations, sightings)
    return None


def result_has_no_status(check: Check, sightings: Sightings, observations: Observations) -> Iterator[Outcome]:
    """A v2 or FHIR result has no status.

    Without one, nobody can tell that it is final.
    """
    is_needed = check.concept == LAB and any(sighting.traits.result_needs_status for sighting in sightings)
    if is_needed and _statuses(observations) == {None} and not check.may_omit(WHOLE):
        yield Outcome("indeterminate", "ambiguous_evidence", "status", None, observations, sightings)


def facet_is_unreadable(check: Check, observations: Observations) -> Iterator[Outcome]:
    """A range, a period or an expected link cannot be read.

    Even a period that is not expected leaves it open whether the value is current.
    """
    for observation in observations:
        for facet in observation.unreadable or ():
            is_expected_link = facet == "supporting_observation_ids" and getattr(check.expected, facet, None)
            if is_expected_link and (allowed := lacking_and_may_omit(check, facet)):
                yield allowed
            elif is_expected_link or facet in ("range", "period"):
                yield Outcome(
                    "indeterminate", "ambiguous_evidence", facet, None, [observation], sightings_of([observation])
                )


def not_final(check: Check, sightings: Sightings, observations: Observations) -> Outcome | None:
    """The result is only preliminary, or was deleted."""
    statuses = _statuses(observations)
    if "withdrawn" not in statuses and statuses != {"preliminary"}:
        return None
    reason: Reason = "result_withdrawn" if "withdrawn" in statuses else "preliminary_only"
    return lacking_and_may_omit(check, WHOLE) or Outcome("indeterminate", reason, WHOLE, None, observations, sightings)


def lacking(lack: Outcome) -> Outcome:
    """Lacking.

    A whole value is `value_dropped`. A facet has a reason of its own, such as `period_lost`.
    """
    return lack


def otherwise(check: Check, observations: Observations, sightings: Sightings) -> Outcome:
    """Otherwise."""
    reason = check.passes_as
    if any(stands_for_x(check.expected, observation) for observation in observations):
        reason = "other_stands_for_x"
    elif check.expects_no_value and sightings:  # Only a record can show that a value is not there.
        reason = "confirmed_absent"
    return Outcome("pass", reason, observations=observations, sightings=sightings)


def _was_sighted(check: Check) -> bool:
    return bool(check.sightings or check.bare_observations)


def _statuses(observations: Observations) -> set[str | None]:
    return {observation.value.status for observation in observations if isinstance(observation.value, LabResult)}


def _lack_among(outcomes: Sequence[Outcome], facet: str) -> Outcome | None:
    for outcome in outcomes:
        if outcome.status != "pass" and outcome.seen is None and outcome.facet in (facet, WHOLE):
            return outcome
    return None
