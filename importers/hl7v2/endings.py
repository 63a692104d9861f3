"""Tell a cut file from one that was saved without a final line end.

Such a file is whole only if nothing that is read can have come after the place where it stops.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.hl7v2.syntax import split_message

# The segments that are read, and those that the standard puts before one. A site may keep values in any Z-segment.
_MAY_HOLD_MORE = re.compile(
    "MSH|SFT|UAC|EVN|PID|PD1|ARV|ROL|PRT|NK1|PV[12]|DB1|MRG|GS[PRC]|ORC|TQ[12]|OB[RX]|NTE|SPM|Z.."
)
_QUESTION_FIELD = {"OBX": 3, "GSP": 4}
_SPECIMEN_TYPE_FIELD = 4
# The last field that such a segment always has. A Z-segment or a note may have any number.
_LAST_NEEDED_FIELD = {"MSH": 99, "EVN": 99, "PID": 8, "PV1": 2, "ORC": 99, "OBR": 4, "OBX": 11, "SPM": 4, "GSC": 6}
_CODED_FIELD = {"GSP": 5, "GSR": 4}

Fields = list[str]


def may_be_cut(last: bytes, earlier: Sequence[bytes]) -> bool:
    """Whether a file's last message, which has no line end, may have gone on. `earlier` are the ones before it."""
    syntax, lines = split_message(last, None, ends_file=True, length_prefixed=False)
    text = syntax.decode(last)
    if not text.endswith(lines[-1]):  # It is a log's own text that has no line end, or half of a segment's name.
        return bool(re.search(r"[\r\n][A-Z][A-Z0-9]?\Z", text[-3:]))
    ours = [line.split(syntax.field) for line in lines]
    stop, names = ours[-1], {segment[0] for segment in ours}

    # Many exporters write a file for each message, with no line end. Only its last segment can show a cut.
    if not earlier:
        return not (_is_past_what_is_read(ours) or _looks_finished(ours, syntax.component))

    # Where messages of the same type have the same segment: how it ends, and what follows it.
    endings, following = set[str](), set[str]()
    for message in _of_type(ours[0][8:9], earlier):
        for index, segment in enumerate(message):
            if _kind(segment) == _kind(stop):
                endings.add(_ending(segment))
                following.update(later[0] for later in message[index + 1 :] if _MAY_HOLD_MORE.match(later[0]))
    ending = _ending(stop)
    if any(other != ending and other.startswith(ending) for other in endings):
        return True
    if ending in endings and not following:
        return False
    return not (_is_past_what_is_read(ours) and following <= names)


def _is_past_what_is_read(message: list[Fields]) -> bool:
    """By the standard's order of segments, for want of other messages to go by."""
    stop, names = message[-1], {segment[0] for segment in message}
    if _lacks_its_order(message):
        return stop[0] in ("MSA", "ERR")
    if stop[0] == "SPM":
        return len(stop) > _SPECIMEN_TYPE_FIELD
    if stop[0] in ("PV1", "PV2"):  # Identity that has not come in GSP may yet come in OBX.
        return "GSP" in names
    return not _MAY_HOLD_MORE.match(stop[0])


def _looks_finished(message: list[Fields], component: str) -> bool:
    stop = message[-1]
    name, last = stop[0], len(stop) - 1
    if _lacks_its_order(message) or last < _LAST_NEEDED_FIELD.get(name, _CODED_FIELD.get(name, 1)):
        return False
    if last == _CODED_FIELD.get(name):  # Half of a code would read as a wrong value.
        return stop[-1].count(component) >= 2 and not stop[-1].endswith(component)
    return bool(stop[-1]) or last > _LAST_NEEDED_FIELD.get(name, 0)


def _lacks_its_order(message: list[Fields]) -> bool:
    """An order or result has its OBR after the visit and the insurance."""
    is_of_an_order = len(message) > 1 and "".join(message[0][8:9]).startswith("O")
    return is_of_an_order and all(segment[0] != "OBR" for segment in message)


def _of_type(message_type: list[str], messages: Sequence[bytes]) -> list[list[Fields]]:
    found = []
    for raw in messages:
        with suppress(Refusal):  # It may be another patient's, which need not be readable.
            syntax, lines = split_message(raw, None, ends_file=False, length_prefixed=False)
            found.append([line.split(syntax.field) for line in lines])
    return [message for message in found if message[0][8:9] == message_type]


def _kind(segment: Fields) -> Fields:
    """Its name, and the question that it answers."""
    number = _QUESTION_FIELD.get(segment[0], 0)
    return [segment[0], *segment[number : number + 1]]


def _ending(segment: Fields) -> str:
    """The number and the text of its last field. All digits are alike, since times and counters differ."""
    return f"{len(segment)} {re.sub('[0-9]', '0', segment[-1])}"
