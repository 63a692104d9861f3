"""Text from evidence stays text, wherever it is written."""

import re

# Control characters but the line end, the marks that reorder text, and what XML cannot hold.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"]*[=+\-@])""")
# An underscore inside a word starts no emphasis, so lis_return stays readable.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def without_controls(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return without_controls(text).replace("\n", "\ufffd")


def spreadsheet_cell(text: str) -> str:
    """One line that a spreadsheet will not run as a formula."""
    return _FORMULA_START.sub(r"\1'", one_line(text))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))
