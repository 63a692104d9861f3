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
from contextsafe.contracts.values import LAB, SPCU, LabResult
from contextsafe.tasks.evaluation import delivery, losses
from contextsafe.tasks.evaluation.check import WHOLE, Check, Outcome
from contextsafe.tasks.evaluation.differences import stands_for_x
from contextsafe.tasks.evaluation.disclosures import disclosures, exposed
from contextsafe.tasks.evaluation.evidence import sightings_of
from contextsafe.tasks.evaluation.laboratory import lacks_its_spcu
from contextsafe.tasks.evaluation.mix_ups import mix_ups
from contextsafe.tasks.evaluation.order import is_later
from contextsafe.tasks.evaluation.states import State, is_undecided, relevant_sightings, states
from contextsafe.tasks.evaluation.whole_record import faults_beside_the_value

Observations = Sequence[Observation]
Sightings = Sequence[Sighting]

# Stands for a boundary that must not carry the value, and so is right not to pass it on.
WITHHELD = Outcome("not_applicable", "omission_allowed")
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
    if not (check.is_forbidden or check.is_about_no_order):
        outcomes += [*was_rejected(check), *was_cancelled(check), *was_lost(check), *is_pending(check)]
        outcomes += wrong_beside_the_value(check)
    outcomes += tied_to_another_case(check, outcomes)
    return export_is_incomplete(check, outcomes) or outcomes


def _judge_the_states(check: Check) -> list[Outcome]:
    outcomes: list[Outcome] = []
    judged: list[Sighting] = []
    seen: list[Observation] = []
    for state in states(check):
        outcomes += _judge_one_state(check, state)
        judged += state.sightings
        seen += state.observations
    if not (judged or seen):  # No sighting has room for the value.
        relevant = relevant_sightings(check)
        judged = relevant or check.sightings
        lack = (
            order_may_be_unmatched(check, relevant)
            or lacking_and_may_omit(check, WHOLE, judged)
            or order_was_never_sighted(check, relevant)
            or no_such_column(WHOLE)
        )
        outcomes.append(replace(lack, sightings=relevant))
    return [*outcomes, otherwise(check, seen, judged)]


def _judge_one_state(check: Check, state: State) -> Iterator[Outcome]:
    sightings, observations = state.sightings, state.observations
    if not observations:
        if check.may_omit(WHOLE) or not check.expects_no_value:
            yield _judge_a_lack(check, Outcome("fail", "value_dropped", sightings=sightings))
    elif unsettled := not_one_state(check, state) or was_not_reported(check, state) or not_final(check, state):
        yield unsettled
    else:
        yield from newest_message_lacks_it(check, state)
        yield from result_has_no_status(check, sightings, observations)
        yield from facet_is_unreadable(check, observations)
        for difference in _differences(check, observations):
            if wrong := wrong_value(difference):
                yield wrong
            elif lack := _lack_that_stands(check, state, difference):
                yield _judge_a_lack(check, lack)


def _lack_that_stands(check: Check, state: State, lack: Outcome) -> Outcome | None:
    """An earlier message may leave out a facet that the newest gives. Each result must be whole."""
    differing = set(map(id, lack.observations))
    having = [observation for observation in state.observations if id(observation) not in differing]
    if lack.facet == WHOLE or check.concept == LAB or not having:
        return lack
    without = set(lack.sightings) - set(sightings_of(having))
    for message in state.newest:
        if without.issuperset(message.sightings) and not check.may_omit(lack.facet, message.sightings):
            observations = [seen for seen in lack.observations if seen.sighting in message.sightings]
            return replace(lack, observations=observations, sightings=message.sightings)
    return None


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
        lacking_and_may_omit(check, facet, lack.sightings, or_all_of_it=facet in _PLACING_FACETS or not has_room)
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
    holders = exposed(check) if check.concept == "patient" else sightings_of(disclosed)
    if not holders:
        return []
    return [Outcome("fail", "disclosed", WHOLE, "", disclosed, holders), otherwise(check, disclosed, check.sightings)]


def forbidden_and_absent(check: Check) -> list[Outcome]:
    """In `must_not_carry`, and absent (a concept: only where the patient was sighted)."""
    if check.is_forbidden and (check.concept == "patient" or exposed(check)):
        return [Outcome("pass", "confirmed_absent", sightings=check.sightings)]
    return []


def was_rejected(check: Check) -> list[Outcome]:
    """A negative ACK or an engine's error status, and no later success."""
    rejected = delivery.undelivered(check, ["rejected", "failed"])
    return [Outcome("fail", "message_rejected", sightings=rejected)] if rejected else []


def was_cancelled(check: Check) -> list[Outcome]:
    """The order is cancelled or revoked, and was not placed again."""
    order_id = check.expectation.order_id
    if order_id and (cancellations := delivery.voided(check, order_id)):
        return [Outcome("fail", "order_cancelled", sightings=cancellations)]
    if order_id and (doubts := delivery.unmatched_cancellations(check)):
        return [Outcome("indeterminate", "ambiguous_evidence", sightings=doubts)]
    return []


def was_lost(check: Check) -> Iterator[Outcome]:
    """The patient or order was seen upstream or was filtered, and is not here, while other cases' are.

    A patient whose record is deleted or retired is not here.
    """
    order_id = check.expectation.order_id
    if not check.sightings and _is_excused_for_having_no_order(check):
        return
    if retired := delivery.voided(check, None):
        yield Outcome("fail", "patient_lost", sightings=retired)
    elif filtered := delivery.filtered_alone(check):
        yield Outcome("fail", "order_lost" if order_id and check.sightings else "patient_lost", sightings=filtered)
    elif losses.is_lost(check, None):
        yield Outcome("fail", "patient_lost")
    elif order_id and _unmatched_orders(check):
        return
    elif order_id and losses.is_lost(check, order_id):
        yield Outcome("fail", "order_lost")
    elif feeds := list(losses.feeds_that_lost(check, order_id)):
        yield Outcome("fail", "order_lost" if order_id else "patient_lost", lost_from=feeds)


def is_pending(check: Check) -> list[Outcome]:
    """The message is queued, or the order is on hold."""
    pending = delivery.undelivered(check, ["pending"])
    return [Outcome("indeterminate", "message_pending", sightings=pending)] if pending else []


def case_has_no_order(check: Check) -> list[Outcome]:
    """The case has no order, and is unsighted under `patients_without_orders`, or the rule has nothing to judge."""
    if not _was_sighted(check) and _is_excused_for_having_no_order(check):
        return [Outcome("not_applicable", "omission_allowed")]
    has_room_for_an_spcu = any(
        sighting.has_a_place_for(SPCU, "value") or sighting.of(SPCU) for sighting in check.sightings
    )
    if check.is_about_no_order and (check.concept == LAB or not has_room_for_an_spcu):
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


def wrong_beside_the_value(check: Check) -> list[Outcome]:
    """Another part of the record contradicts the case.

    whole_record.py says how.
    """
    return list(faults_beside_the_value(check))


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


def order_may_be_unmatched(check: Check, relevant: Sightings) -> Outcome | None:
    """The order was seen upstream, and may be here under a test code that is not mapped."""
    order_id = check.expectation.order_id
    is_in_doubt = order_id and not relevant and _unmatched_orders(check) and losses.is_lost(check, order_id)
    return Outcome("indeterminate", "missing_evidence") if is_in_doubt else None


def lacking_and_may_omit(
    check: Check, facet: str, sightings: Sightings, *, or_all_of_it: bool = False
) -> Outcome | None:
    """Lacking, and in `may_omit`."""
    if check.may_omit(facet, sightings) or (or_all_of_it and check.may_omit(WHOLE, sightings)):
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
    """Lacking, where no earlier boundary was given it, or one must not pass it on.

    Results begin at the laboratory, and an SPCU with its order, so nothing before those can have withheld them.
    """
    withheld_by = None
    for boundary, outcomes in check.upstream.items():
        if any(outcome is WITHHELD for outcome in outcomes):
            withheld_by = boundary
            break
        lack = _lack_among(outcomes, facet)
        if lack and (lack.reason in NOT_SEEN or not lack.sightings):
            continue
        if lack is None or lack.status == "fail":
            return None  # It was there, or its loss is a finding already.
        withheld_by = withheld_by or lack.not_received_from or boundary
    if withheld_by is None or check.concept == LAB:
        return None
    return Outcome("indeterminate", "not_received", facet, not_received_from=withheld_by)


def not_one_state(check: Check, state: State) -> Outcome | None:
    """The values cannot be read as one state."""
    if is_undecided(check, state):
        return Outcome("indeterminate", "ambiguous_evidence", WHOLE, None, state.observations, state.sightings)
    return None


def was_not_reported(check: Check, state: State) -> Outcome | None:
    """The result is cancelled, or has text in place of its number.

    lab_differences.py finds the text.
    """
    if "cancelled" in _statuses(state.observations):
        return Outcome("fail", "result_not_reported", WHOLE, "", state.observations, sightings_of(state.observations))
    return None


def newest_message_lacks_it(check: Check, state: State) -> Iterator[Outcome]:
    """An earlier message had it, and the newest lacks it."""
    giving = set(sightings_of([*state.given, *state.observations]))
    if check.concept == LAB:  # A message may bring only the results that are new, but not none at all.
        giving |= {sighting for sighting in state.sightings if any(result.value.value for result in sighting.of(LAB))}
    for message in state.newest:
        without = [sighting for sighting in message.sightings if sighting not in giving]
        if without and len(without) < len(message.sightings):  # Nothing tells which of them came last.
            yield Outcome("indeterminate", "ambiguous_evidence", sightings=message.sightings)
        elif any(is_later(sighting, earlier) for sighting in without for earlier in giving):
            yield Outcome("fail", "dropped_by_update", sightings=without)
        elif without and message.is_of_an_order:  # The order went without it, whatever came later.
            yield Outcome("fail", "value_dropped", sightings=without)


def result_has_no_status(check: Check, sightings: Sightings, observations: Observations) -> Iterator[Outcome]:
    """A v2 or FHIR result has no status.

    Without one, nobody can tell that it is final.
    """
    is_needed = check.concept == LAB and any(sighting.traits.result_needs_status for sighting in sightings)
    if is_needed and _statuses(observations) == {None} and not check.may_omit(WHOLE):
        yield Outcome("indeterminate", "ambiguous_evidence", "status", None, observations, sightings)


def facet_is_unreadable(check: Check, observations: Observations) -> Iterator[Outcome]:
    """A range, a period or an expected link cannot be read.

    lab_differences.py decides a range where it can.
    Even a period that is not expected leaves it open whether the value is current.
    """
    for observation in observations:
        for facet in observation.unreadable or ():
            is_expected_link = facet == "supporting_observation_ids" and getattr(check.expected, facet, None)
            if is_expected_link and (allowed := lacking_and_may_omit(check, facet, sightings_of([observation]))):
                yield allowed
            elif is_expected_link or facet == "period" or (facet == "range" and not observation.unread_range):
                yield Outcome(
                    "indeterminate", "ambiguous_evidence", facet, None, [observation], sightings_of([observation])
                )


def not_final(check: Check, state: State) -> Outcome | None:
    """The result is only preliminary, or was deleted."""
    sightings, observations = state.sightings, state.observations
    statuses = _statuses(observations)
    if "withdrawn" not in statuses and statuses != {"preliminary"}:
        return None
    reason: Reason = "result_withdrawn" if "withdrawn" in statuses else "preliminary_only"
    return lacking_and_may_omit(check, WHOLE, sightings) or Outcome(
        "indeterminate", reason, WHOLE, None, observations, sightings
    )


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
    elif observations and lacks_its_spcu(check):
        reason = "judged_without_spcu"
    elif check.expects_no_value and sightings:  # Only a record can show that a value is not there.
        reason = "confirmed_absent"
    return Outcome("pass", reason, observations=observations, sightings=sightings)


def _was_sighted(check: Check) -> bool:
    return bool(check.sightings or check.bare_observations)


def _is_excused_for_having_no_order(check: Check) -> bool:
    return WITHOUT_ORDERS in check.boundary.may_omit and not check.case.orders


def _unmatched_orders(check: Check) -> list[Sighting]:
    return [sighting for sighting in check.sightings if sighting.order and not sighting.order.order_id]


def _statuses(observations: Observations) -> set[str | None]:
    return {observation.value.status for observation in observations if isinstance(observation.value, LabResult)}


def _lack_among(outcomes: Sequence[Outcome], facet: str) -> Outcome | None:
    for outcome in outcomes:
        if outcome.status != "pass" and outcome.seen is None and outcome.facet in (facet, WHOLE):
            return outcome
    return None
