"""One way in which a build is not what its receipt says."""

from dataclasses import dataclass
from typing import Literal

# `version`: nothing was changed, but this version's rules give other outcomes.
Kind = Literal["artifact", "schema", "evidence", "input", "recomputed", "review", "signature", "version"]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    where: str
    what: str
