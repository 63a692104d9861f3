"""Tables: one row is one record."""

from contextsafe.contracts.traits import Traits

# A table has room only for what it has columns for.
TRAITS = Traits(family="table")
