"""Read an acknowledgement."""

from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.replies import Reply
from contextsafe.importers.times import moment

REFUSING = ("AE", "AR", "CE", "CR")
LONGEST_CONTROL_ID = 200


def reply_in(syntax: Syntax, header: list[str], lines: list[str], file: str, control_id_above: str) -> Reply | None:
    """`header` has MSH-n at n - 1. `control_id_above` is that of a patient's message right before this one."""
    for line in lines:
        if line.startswith("MSA"):
            _, code, control_id, *_ = (field.strip() for field in [*line.split(syntax.field), "", ""])
            if code in REFUSING and not control_id:  # A receiver that could not parse a message has no id to quote.
                control_id = control_id_above
            return Reply(
                control_id=control_id[:LONGEST_CONTROL_ID],
                is_refusal=code in REFUSING,
                is_only_stored=code.startswith("C"),
                sender=" ".join(header[2:4]),
                sent=moment(header[6]),
                file=file,
            )
    return None
