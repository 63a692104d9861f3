"""The one error that users see."""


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
