"""One way in which a build is not what its receipt says."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["artifact", "schema", "evidence", "input", "recomputed", "review", "signature"]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    where: str
    what: str
