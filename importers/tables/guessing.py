"""Find the columns that say whose row it is, in a table whose headings are the site's own."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from contextsafe.contracts.terminology import fold
from contextsafe.importers.intake import Intake
from contextsafe.importers.tables.columns import Headings

_ROWS_LOOKED_AT = 20_000
_LIKE_AN_IDENTIFIER = re.compile(r"[A-Za-z-]{0,6}[0-9][0-9A-Za-z-]{2,}")
_LIKE_A_DATE = re.compile(r"(19|20)[0-9]{2}-?[01][0-9]-?[0-3][0-9]")


def identifying_columns(table: Iterable[list[str]], intake: Intake) -> dict[str, str]:
    """Entries for `fields`, from the columns in which the test patients' names and identifiers stand."""
    rows, roster = list(islice(table, _ROWS_LOOKED_AT)), intake.gate.roster
    families, identifiers = set(roster.family_names.values()), {*roster.trusted, *roster.listed}

    def is_full_name(cell: str) -> bool:
        words = fold(cell).replace(",", " ").split()
        return not families.isdisjoint(words) and any(word in roster.given_names for word in words)

    def is_ours(cell: str) -> bool:
        return fold(cell) in families or cell.strip() in identifiers or is_full_name(cell)

    ours = [row for row in rows if any(map(is_ours, row))]
    # A heading is shown to the user, so a row that might be a patient's is never taken for the header.
    above = rows[: rows.index(ours[0])] if ours else []
    full = [row for row in above if sum(map(bool, row)) > len(ours[0]) / 2]
    if not full or any(re.search("[0-9]{3}", cell) for cell in full[0]):
        return {}
    header = full[0]
    known = Headings(intake.settings.fields).candidates(header)
    columns = {
        heading.strip(): [row[index].strip() for row in ours if index < len(row)]
        for index, heading in enumerate(header)
        if heading.strip() and not any(index in indexes for indexes in known.values())
    }

    def first(fits: Callable[[str], object]) -> str | None:
        return next((heading for heading, cells in columns.items() if cells and all(map(fits, cells))), None)

    guesses = {
        "patient_id": first(identifiers.__contains__)
        or first(lambda cell: _LIKE_AN_IDENTIFIER.fullmatch(cell) and not _LIKE_A_DATE.fullmatch(cell)),
        "family_name": first(lambda cell: fold(cell) in families),
    }
    # Nor is one that has nothing, or a number, above the identifiers.
    if "patient_id" not in known and not re.fullmatch("[^0-9]+", guesses["patient_id"] or ""):
        return {}
    if not guesses["family_name"] and "family_name" not in known:
        guesses["full_name"] = first(is_full_name)
    if not known.keys() & {"legal_name", "given_name", "name_to_use"}:
        guesses["given_name"] = first(lambda cell: fold(cell) in roster.given_names)
    return {name: heading for name, heading in guesses.items() if heading and name not in known}
