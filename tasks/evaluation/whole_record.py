"""The right value in its own place does not excuse a wrong one beside it."""

from collections.abc import Iterator

from contextsafe.contracts.observations import Sighting
from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.readings import Mention
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import ADMINISTRATIVE, LAB, NAME, PRONOUNS, SEX, SPCU, Period, has_ended
from contextsafe.contracts.wordings import PRONOUNS_OF_TITLES
from contextsafe.tasks.evaluation.check import WHOLE, Check, Outcome
from contextsafe.tasks.evaluation.order import newest
from contextsafe.tasks.evaluation.periods import day_of, is_current
from contextsafe.tasks.evaluation.states import relevant_sightings

# The facet of these faults. Only an assertion about all of a concept, or about their reason, is concerned.
RECORD = "record"


def faults_beside_the_value(check: Check) -> Iterator[Outcome]:
    yield from _invalid_codes(check)
    if check.expectation.lab:
        yield from _changed_orders(check)
    for sighting in _counting(check) if check.tells else ():
        if NAME in check.tells:
            yield from _changed_legal_names(check, sighting)
        for mention in sighting.mentions or ():
            if not has_ended(Period(end=mention.end), day_of(check, sighting)):
                for reason, seen, expected in _faults_in(check, sighting, mention):
                    yield Outcome("fail", reason, RECORD, seen, (), [sighting], mention=mention, expected=expected)


def _invalid_codes(check: Check) -> Iterator[Outcome]:
    is_ours = check.concept != SEX or check.expectation.item == ADMINISTRATIVE
    for sighting in relevant_sightings(check) if is_ours else ():
        for mention in sighting.mentions or ():
            if mention.concept == check.concept:
                facet = "order" if check.concept == LAB else RECORD
                yield Outcome("fail", "code_not_allowed", facet, "", (), [sighting], mention=mention)


def _changed_orders(check: Check) -> Iterator[Outcome]:
    """An order is known by its number, and must still ask for its own test on its own specimen."""
    order = next(order for order in check.case.orders if order.order_id == check.expectation.order_id)
    placing: dict[str, list[Sighting]] = {}
    for sighting in relevant_sightings(check):
        assert sighting.order
        if others := sighting.order.other_tests:
            yield Outcome("fail", "test_changed", "order", others[0], (), [sighting], expected=order.test)
        specimens = sighting.order.specimen_ids  # A result's own is compared with the rest of it.
        if specimens and order.specimen_id not in specimens and not sighting.can_carry(LAB, "value"):
            yield Outcome(
                "fail", "wrong_specimen", "specimen", specimens[0], (), [sighting], expected=order.specimen_id
            )
        if sighting.traits.room and sighting.can_carry(SPCU, "value") and not sighting.can_carry(LAB, "value"):
            placing.setdefault(sighting.feed, []).append(sighting)
    for sightings in placing.values():
        in_full = [sighting for sighting in sightings if not (sighting.update and sighting.update.is_only_a_status)]
        if not any(sighting.order and sighting.order.test for sighting in newest(in_full or sightings)):
            yield Outcome("fail", "test_changed", "order", "", (), sightings, expected=order.test)


def _counting(check: Check) -> list[Sighting]:
    if check.boundary.sightings == "all":
        return check.sightings
    alike: dict[object, list[Sighting]] = {}
    for sighting in check.sightings:
        alike.setdefault((sighting.feed, sighting.order) if sighting.traits.is_update else sighting, []).append(
            sighting
        )
    return [sighting for sightings in alike.values() for sighting in newest(sightings)]


def _faults_in(check: Check, sighting: Sighting, mention: Mention) -> Iterator[tuple[FailReason, str, str | None]]:
    """Each fault's reason, what was seen, and what should have been there."""
    case, concepts = check.case, check.case.concepts
    if mention.kind == "title":
        pronouns = concepts.pronouns.value if concepts.pronouns and PRONOUNS in check.tells else None
        for title in mention.words if pronouns else ():
            if PRONOUNS_OF_TITLES[title] not in fold(pronouns or ""):
                yield "wrong_title", PRONOUNS_OF_TITLES[title], pronouns
    elif NAME not in check.tells or mention.kind == "invalid_code":
        return
    elif mention.kind == "escaped_name":
        yield "escaped_components", "", None
    elif mention.kind == "birth_date":
        yield "birth_date_changed", "", str(case.birth_date)
    elif mention.kind == "family_name":
        yield "legal_name_changed", "family name", case.legal_name.family if case.legal_name else None
    else:
        yield from _wrong_names(check, sighting, mention)


def _wrong_names(check: Check, sighting: Sighting, mention: Mention) -> Iterator[tuple[FailReason, str, str | None]]:
    case, names = check.case, set(mention.words)
    usual = case.concepts.name_to_use.value if case.concepts.name_to_use else None
    legal = case.legal_name.given if case.legal_name else None
    is_prose = mention.kind in ("narrative", "note")
    shows_the_name_to_use = fold(usual or "") in names
    former = names & {fold(name.given) for name in case.former_names} - {fold(usual or ""), fold(legal or "")}
    if former and not (is_prose and shows_the_name_to_use):
        yield "former_name_shown", min(former), usual
    own = names & {fold(name) for name in case.given_names}
    if (others := names - own) and not (is_prose and own):  # Prose may name a companion beside the patient.
        yield "wrong_patient", min(others), usual
    is_on_display = mention.kind == "narrative" or (mention.kind == "display_name" and not _is_legal(sighting, mention))
    # A system that need not hold the name to use has only the legal name to show.
    must_show_it = usual and check.concept == NAME and not check.may_omit(WHOLE, [sighting])
    if is_on_display and must_show_it and fold(legal or "") in names and not shows_the_name_to_use:
        yield "legal_name_shown", fold(legal or ""), usual


def _is_legal(sighting: Sighting, mention: Mention) -> bool:
    """Whether the mention is in a name that is not the name to use, and so may well show the legal one."""
    return any(name.evidence == sighting.place_of(mention.field) for name in sighting.other_names)


def _changed_legal_names(check: Check, sighting: Sighting) -> Iterator[Outcome]:
    """A former name, or another case's, has a reason of its own. So has the name to use beside the right legal name."""
    case = check.case
    if case.legal_name is None:
        return
    legal = [
        (seen, fold(name.value or ""))
        for seen, name in sighting.names
        if name.use == "legal" and is_current(check, seen)
    ]
    is_right = fold(case.legal_name.given) in (given for _, given in legal)
    own = {fold(name) for name in case.given_names}
    for observation, given in legal:
        is_told_otherwise = check.concept == NAME and given in check.pack_names - own
        if not (is_told_otherwise or (is_right and given in own)):
            yield Outcome(
                "fail", "legal_name_changed", RECORD, given, [observation], [sighting], expected=case.legal_name.given
            )
