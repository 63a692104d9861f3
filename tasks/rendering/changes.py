"""A delta in plain words. The page, the terminal and the Markdown all tell it from here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextsafe.contracts.delta import Change, Delta, Doubt, FindingChange, Movement, RuleState, Story
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.values import Subject
from contextsafe.tasks.rendering.caveats import setting_place, setting_words
from contextsafe.tasks.rendering.concepts import concept_name
from contextsafe.tasks.rendering.language import N_, _, ngettext
from contextsafe.tasks.rendering.reasons import what_happened
from contextsafe.tasks.rendering.sentences import MOST_NAMED, reason_words, sentence_and_patients, who

# Each story's mark and heading, the most urgent first.
STORIES: dict[Story, tuple[str, str]] = {
    "newly_broken": ("fail", N_("Newly broken")),
    "no_longer_checked": ("indeterminate", N_("No longer checked")),
    "failing_differently": ("fail", N_("Failing differently")),
    "still_failing": ("fail", N_("Still failing")),
    "fixed": ("pass", N_("Fixed")),
}
DOUBTS: dict[Doubt, str] = {
    "check_changed": N_(
        "The check changed too (a setting, a mapping or the expected value), so the system may be as it was."
    ),
    "not_exercised": N_(
        "Recorded sex or the sex parameter now fails, which may hide this fault. Check again once that is mended."
    ),
}
MOVEMENTS: dict[Movement, str] = {
    "regressed": N_("regressed"),
    "improved": N_("improved"),
    "changed_other": N_("changed otherwise"),
    "unchanged": N_("unchanged"),
}


class ToldChange(NamedTuple):
    """A change in words. `patients` are case ids, each with its finding's id if it has one."""

    sentence: str
    remark: str
    patients: list[str]
    is_doubtful: bool = False


class Section(NamedTuple):
    story: Story
    mark: str
    heading: str
    entries: list[ToldChange]

    def mark_of(self, *entries: ToldChange) -> str:
        """The section's mark, or a warning if any of these fixes is in doubt."""
        return "warning" if any(entry.is_doubtful for entry in entries) else self.mark


class Move(NamedTuple):
    """The rules of one concept and boundary that moved in the same way."""

    first: Change
    case_ids: list[str]
    rules: int


def is_identical(delta: Delta) -> bool:
    return delta.before_payload_sha256 == delta.after_payload_sha256


def headline(delta: Delta) -> str:
    """Whether anything regressed, and how many checks are undecided, since those cannot regress."""
    return f"{_movement_sentence(delta)} {undecided_sentence(delta)}".strip()


def undecided_sentence(delta: Delta) -> str:
    if not delta.undecided:
        return ""
    return ngettext(
        "The later build leaves {n} check undecided.", "The later build leaves {n} checks undecided.", delta.undecided
    )


def _movement_sentence(delta: Delta) -> str:
    if is_identical(delta):
        if failing := len(delta.findings):
            return ngettext(
                "The builds are identical, and {n} finding is still failing.",
                "The builds are identical, and {n} findings are still failing.",
                failing,
            )
        return _("The builds are identical.")
    if regressed := delta.summary["regressed"]:
        return ngettext("{n} check regressed.", "{n} checks regressed.", regressed)
    return _("No check regressed.")


def counts_line(delta: Delta) -> str:
    return ", ".join(f"{delta.summary[movement]:,} {_(words)}" for movement, words in MOVEMENTS.items())


def moves(changes: Sequence[Change]) -> list[Move]:
    """Group the rules that changed in the same way, regressions first."""
    alike: dict[tuple[object, ...], list[Change]] = {}
    for change in changes:
        alike.setdefault((change.checkpoint, change.concept, change.before, change.after), []).append(change)
    found = [Move(group[0], sorted({change.case_id for change in group}), len(group)) for group in alike.values()]
    return sorted(found, key=lambda move: list(MOVEMENTS).index(move.first.change))


def outcome_words(concept: Subject, outcome: RuleState | None) -> str:
    return reason_words(concept, outcome.reason) if outcome else _("no such rule")


def sections(delta: Delta) -> list[Section]:
    """The findings' changes in words, grouped under headings with the most urgent first."""
    entries: dict[Story, list[ToldChange]] = {story: [] for story in STORIES}
    alike: dict[tuple[Story, str, bool, object], list[Finding]] = {}
    for change in delta.findings:
        if finding := change.after or change.before:
            fault = (finding.checkpoint, finding.concept, finding.reason)
            alike.setdefault((change.story, _remark(change), bool(change.doubt), fault), []).append(finding)
    for (story, remark, is_doubtful, _fault), findings in alike.items():
        said, patients = sentence_and_patients(findings, {})
        entries[story].append(ToldChange(said, remark, patients, is_doubtful))
    entries["newly_broken"] += _spread(delta)
    entries["no_longer_checked"] += _lost_checks(delta)
    return [
        Section(story, mark, _(words), entries[story]) for story, (mark, words) in STORIES.items() if entries[story]
    ]


def _remark(change: FindingChange) -> str:
    before, after = change.before, change.after
    if change.story == "no_longer_checked":
        return _("This failed before. It is not known to be fixed.")
    if change.doubt:
        return _(DOUBTS[change.doubt])
    if before is None:
        return "" if change.story == "newly_broken" else _("It failed here before too, as part of an earlier finding.")
    if change.story != "failing_differently":
        return ""
    if after is None:
        return _("It now goes wrong at an earlier boundary.")
    if before.reasons == after.reasons:
        return _("The fault is of the same kind, but the values differ.")
    return _("Before: {what}.", what="; ".join(what_happened(before.concept, reason) for reason in before.reasons))


def _spread(delta: Delta) -> Iterator[ToldChange]:
    """An old failure that has reached another boundary is a regression, though it is no new finding."""
    told = set()
    for finding in (change.after for change in delta.findings if change.story != "still_failing"):
        if finding:
            told |= {(finding.case_id, finding.concept, boundary) for boundary in (finding.checkpoint, *finding.echoes)}
    failing = [change for change in delta.changes if change.change == "regressed" and _status(change.after) == "fail"]
    untold = [change for change in failing if (change.case_id, change.concept, change.checkpoint) not in told]
    for first, case_ids, _rules in moves(untold):
        what = outcome_words(first.concept, first.after)
        said = _("{who}: {what}, now also at {checkpoint}", who=who(case_ids), what=what, checkpoint=first.checkpoint)
        yield ToldChange(said, "", case_ids if len(case_ids) > MOST_NAMED else [])


def _lost_checks(delta: Delta) -> Iterator[ToldChange]:
    """Checks that were decided and now are not. A failure counts unless its own finding already says so."""
    ended = (change.before for change in delta.findings if change.story == "no_longer_checked")
    told = {(finding.case_id, finding.concept, finding.checkpoint) for finding in ended if finding}
    alike: dict[tuple[str, str, bool], list[Change]] = {}
    for change in delta.changes:
        was, is_told = _status(change.before), (change.case_id, change.concept, change.checkpoint) in told
        if (was == "pass" or (was == "fail" and not is_told)) and _status(change.after) not in ("pass", "fail"):
            why = outcome_words(change.concept, change.after)
            alike.setdefault((change.checkpoint, why, was == "pass"), []).append(change)
    for (boundary, why, passed), changes in alike.items():
        said = f"{boundary}: {_lost_words(len(changes), passed=passed)} ({why})"
        concepts = ", ".join(map(concept_name, dict.fromkeys(change.concept for change in changes)))
        yield ToldChange(said, _("Concepts: {names}.", names=concepts), sorted({change.case_id for change in changes}))


def _lost_words(number: int, *, passed: bool) -> str:
    if passed:
        return ngettext("{n} check that passed is no longer made", "{n} checks that passed are no longer made", number)
    return ngettext("{n} check that failed is no longer made", "{n} checks that failed are no longer made", number)


def _status(outcome: RuleState | None) -> str | None:
    return outcome.status if outcome else None


def changed_inputs(delta: Delta) -> list[str]:
    inputs = delta.inputs_changed
    said = [
        inputs.evidence and _("evidence at {boundaries}", boundaries=", ".join(inputs.evidence)),
        inputs.mappings and _("the mapping at {boundaries}", boundaries=", ".join(inputs.mappings)),
        inputs.pack and _("the pack"),
        inputs.settings and _("the settings"),
        inputs.plan and _("the plan"),
        inputs.runner and _("the version of ContextSafe"),
    ]
    return [words for words in said if isinstance(words, str)]


def changed_settings(delta: Delta) -> list[tuple[bool, str]]:
    """Each changed setting in words, with whether it loosens the checks."""
    inputs = delta.inputs_changed
    loosened = _("Loosened at {place} ({setting}). {effect}.")
    tightened = _("Tightened at {place} ({setting}). No longer in force: {effect}.")
    settings = []
    for loosens, words, relaxations in ((True, loosened, inputs.loosened), (False, tightened, inputs.tightened)):
        for relaxation in relaxations:
            place, effect = setting_place(relaxation), setting_words(relaxation)
            settings.append((loosens, words.format(place=place, setting=relaxation.setting, effect=effect)))
    return settings
