"""What a message's MSH says of its type, its feed and whether it is marked as production."""

import re

from contextsafe.contracts.readings import ROUTE_MARK
from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.replies import fingerprint

NO_TYPE = "???"
_TYPE_CODE = re.compile("[A-Z0-9]{3}")


def route(*names: str) -> str:
    """Tells receivers or channels apart."""
    written = " ".join(names).strip().upper()
    return f"{ROUTE_MARK}{fingerprint(written):08x}" if written else ""


def read_header(
    syntax: Syntax, written: str, processing: str, destination: str, *receiver: str
) -> tuple[str, str, tuple[str, str], str]:
    """From MSH-9, 11, 5 and 6: the event and feed as they are stored, the type as written, and the production field."""
    destination = destination or route(*(syntax.text(name) or syntax.text(name, 2) for name in receiver))
    kind, event = (syntax.text(written, component).upper() for component in (1, 2))
    stored = kind if _TYPE_CODE.fullmatch(kind) else NO_TYPE
    if _TYPE_CODE.fullmatch(event):
        stored += f"^{event}"
    return stored, stored[:3] + destination, (kind, event), "MSH-11" if syntax.text(processing).upper() == "P" else ""
