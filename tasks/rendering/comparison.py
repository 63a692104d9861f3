"""What delta.html shows."""

from contextsafe.contracts.delta import Delta, RuleState
from contextsafe.contracts.values import Subject
from contextsafe.tasks.rendering import changes
from contextsafe.tasks.rendering.concepts import concept_name
from contextsafe.tasks.rendering.language import _, ngettext
from contextsafe.tasks.rendering.markup import Cell, HtmlTable, lines, listed, mark, note


def comparison(delta: Delta) -> dict[str, object]:
    rows: list[list[Cell]] = [
        [
            lines(first.checkpoint, note(concept_name(first.concept))),
            _outcome(first.concept, first.before),
            _outcome(first.concept, first.after),
            lines(_(changes.MOVEMENTS[first.change]), note(ngettext("{n} check", "{n} checks", rules))),
            note(listed(case_ids)),
        ]
        for first, case_ids, rules in changes.moves(delta.changes)
    ]
    return {
        "delta": delta,
        "verdict": "regressed" if delta.summary["regressed"] else "steady",
        "lead": changes.headline(delta),
        "counts": changes.counts_line(delta),
        "sections": changes.sections(delta),
        "inputs": changes.changed_inputs(delta),
        "settings": changes.changed_settings(delta),
        "moved": HtmlTable([_("Boundary"), _("Before"), _("After"), _("Change"), _("Patients")], rows, "stacks moves"),
    }


def _outcome(concept: Subject, outcome: RuleState | None) -> Cell:
    return lines(mark(outcome.status) if outcome else "", note(changes.outcome_words(concept, outcome)))
