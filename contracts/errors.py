"""The one error that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    """Input that cannot be used: its place, the cause and the mend, never what the evidence says."""

    def __init__(self, code: str, where: str, cause: str, mend: str) -> None:
        super().__init__(code, where, cause, mend)
        self.code, self.where, self.cause, self.mend = code, where, cause, mend

    def inside(self, place: str) -> "Refusal":
        """The same refusal, as seen from the file or record that holds it."""
        return Refusal(self.code, ", ".join(filter(None, (place, self.where))), self.cause, self.mend)

    @property
    def message(self) -> str:
        return f"{self.cause[:1].upper()}{self.cause[1:]}. {self.mend}"

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Add the name of a file or record to the place of any refusal that is raised within."""
    try:
        yield
    except Refusal as refusal:
        raise refusal.inside(place) from None


def unreadable(name: str, error: OSError) -> Refusal:
    cause = f"the file cannot be read ({error.strerror})"
    return Refusal("input_unreadable", name, cause, "Check its name and its permissions.")


def there_already(name: str, mend: str = "Choose an empty folder, or move the file away.") -> Refusal:
    return Refusal("output_exists", name, "this file is there already, with other content", mend)
