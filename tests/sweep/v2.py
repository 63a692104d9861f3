"""The walk over a v2 message, which is its text with no final line end."""

import re

from support import AS_OF
from sweep.spot import Spot, shortened

# A path counts segments, fields, repetitions, components and subcomponents, each from 0.
DELIMITERS = "\r|~^&"
_QUESTIONS = {"76691-5": "identity", "90778-2": "pronouns", "99502-7": "sex", "99501-9": "spcu"}


def messages(export):
    return [message.rstrip("\r") for message in re.split(r"(?=MSH\|)", export.decode())[1:]]


def kind(message):
    return message.split("|")[8][:3]


def spots(message):
    """Each part comes before the part that holds it."""
    segments = [segment.split("|") for segment in message.split("\r")]
    for index, fields in enumerate(segments):
        label = _label(fields, segments)
        name = f"{fields[0]}({label})" if label else fields[0]
        for position, text in enumerate(fields):
            place = f"{name}-{position + (name == 'MSH')}"
            if position and text:
                yield from _inside_field(place, (index, position), text) if place != "MSH-2" else ()
                yield Spot(place, (index, position), text, name)
        # An OBX that holds a facet, as in `OBX(spcu period)`, belongs to the one that holds the value.
        parent = f"OBX({label.split()[0]})" if " " in label else "message"
        yield Spot(name, (index,), "|".join(fields), parent, is_item=True)
    yield Spot("message", (), message)


def _inside_field(field, path, text):
    for index, repetition in enumerate(text.split("~")):
        place = f"{field}({repetition.split('^')[6]})" if field == "PID-5" else field
        yield from _components(place, (*path, index), repetition)
        if "~" in text:
            yield Spot(place, (*path, index), repetition, field, is_item=True)


def _components(parent, path, text):
    if len(path) < len(DELIMITERS) and DELIMITERS[len(path)] in text:
        for index, part in enumerate(text.split(DELIMITERS[len(path)])):
            if part:
                yield from _components(f"{parent}.{index + 1}", (*path, index), part)
                yield Spot(f"{parent}.{index + 1}", (*path, index), part, parent)


def _label(fields, segments):
    """What a GSP, GSC or OBX is about."""
    if fields[0] == "GSP":
        return _QUESTIONS[fields[4].split("^")[0]]
    if fields[0] == "GSC":
        return "ended" if _has_ended(fields[5]) else "current"
    if fields[0] != "OBX":
        return ""
    if not fields[4]:
        return "result" if fields[2] == "NM" else "support"
    group = [other for other in segments if other[0] == "OBX" and other[4] == fields[4]]
    has_ended = any(other[2] == "DR" and _has_ended(other[5]) for other in group)
    concept = "ended" if has_ended else _QUESTIONS[group[0][3].split("^")[0]]
    facet = fields[3].split("^")[0].removeprefix("CS-").lower()
    return concept if fields is group[0] else f"{concept} {facet}"


def _has_ended(period):
    end = period.partition("^")[2]
    return bool(end) and end < f"{AS_OF:%Y%m%d}"


def put(text, path, value, insert=False, depth=0):
    if not path:
        return value
    delimiter, index = DELIMITERS[depth], path[0]
    parts = text.split(delimiter)
    if insert and len(path) == 1:
        parts.insert(index, value)
        return delimiter.join(parts)
    parts += [""] * (index + 1 - len(parts))
    parts[index] = put(parts[index], path[1:], value, insert, depth + 1) or ""
    return delimiter.join(filter(None, parts) if delimiter in "\r~" else parts)


def cuts(spot):
    """A message or segment keeps its first half, and a field or component its first part."""
    for delimiter in DELIMITERS[len(spot.path) :]:
        parts = spot.value.split(delimiter)
        if len(parts) > 1 and spot.place != "MSH-2":
            return [delimiter.join(parts[: (len(parts) + 1) // 2]) if delimiter in "\r|" else parts[0]]
    return shortened(spot.value)


def later(message):
    """The same news in the evening, with its own control id. A registration is followed by an update."""
    message = put(message, (0, 6), f"{AS_OF:%Y%m%d}180000")
    message = put(message, (0, 9), message.split("|")[9] + "-LATER")
    return message.replace("|ADT^A04^", "|ADT^A08^")
