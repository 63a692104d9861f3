"""The parts of a file that are under no header. None may hide a test patient."""

import re
from collections.abc import Iterable, Sequence

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.terminology import fold
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import unchecked
from contextsafe.importers.tables.rows import Tables


class UnreadText:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._clues = {fold(clue) for clue in (*intake.gate.clues(), *intake.gate.roster.given_names)} - {""}

    def names_a_test_patient(self, cells: Iterable[str]) -> bool:
        """Only a whole word counts, so that a short identifier is not found inside a longer number."""
        text = fold("\n".join(cells))
        found = (clue for clue in self._clues if clue in text)
        return any(re.search(rf"(?<![^\W_]){re.escape(clue)}(?![^\W_])", text) for clue in found)

    def pass_over(self, cells: Iterable[str], what: str, mend: str) -> None:
        """Count a sheet or a list that is not read. Refuse it if it names a test patient, or will be stored."""
        if self.names_a_test_patient(cells):
            raise Refusal("unknown_format", "", f"a test patient is in {what}, which would not be read", mend)
        if self._intake.reads_everything:
            raise unchecked(what)
        self._intake.counts["unread_sheets"] += 1

    def header_among(self, top: Sequence[list[str]]) -> list[str] | None:
        """The header among a table's first rows. Above it, only titles and parameters may name a test patient."""
        header = self._intake.reader(Tables).headings.header_among(top)
        for number, row in enumerate(top[: top.index(header)] if header else (), 1):
            if self._is_a_caption(row):
                continue
            if self.names_a_test_patient(row):
                cause = "a test patient's row is above the header, and would not be read"
                raise Refusal("malformed_table", f"row {number}", cause, "Give each table a file or sheet of its own.")
            if self._intake.reads_everything:
                raise unchecked("a row above the header").inside(f"row {number}")
        return header

    def _is_a_caption(self, row: list[str]) -> bool:
        """A title, or a label with its value."""
        filled = [cell for cell in row if cell.strip()]
        if len(filled) == 2:
            return not re.search("[0-9]", filled[0]) and not self.names_a_test_patient(filled[:1])
        return len(filled) < 2
