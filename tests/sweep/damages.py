"""Every plausible damage to one case's records."""

import re
from functools import cache
from typing import Any, NamedTuple

from hospital import chart
from support import charts
from sweep.formats import FORMATS, healthy
from sweep.spot import unlabelled

# The other plausible codes of a field's table, by unlabelled place.
CODES = {
    "MSH-11": "P D",
    "PID-5.7": "L N D A M NOUSE",
    "PID-8": "F M X U O",
    **dict.fromkeys(("GSP-2", "GSR-2", "GSC-2"), "A D U"),
    "ORC-1": "CA OC CR DC OD",
    "OBR-25": "X D W P C",
    "OBX-2": "ST",
    "OBX-8": "N L H A",
    "OBX-11": "X D W P C",
    "mirth.source.status": "ERROR FILTERED",
    "mirth.destination.status": "ERROR FILTERED QUEUED PENDING",
    "mirth.destination.metaDataId": "0 2",
    "mirth.destination.encoded.encrypted": "true",
    "entry.request.method": "PUT DELETE",
    "Patient.name.use": "official usual nickname old maiden temp",
    "Patient.gender": "female male other unknown",
    "ServiceRequest.status": "draft on-hold revoked entered-in-error completed",
    "ServiceRequest.intent": "proposal plan",
    "Observation.status": "registered preliminary cancelled entered-in-error corrected",
    "DiagnosticReport.status": "registered preliminary cancelled entered-in-error corrected",
    "Sex": "F M X U O",
    "Flag": "N L H A",
    "Status": "preliminary cancelled deleted corrected",
}
# From the place of a current value to that of an old one.
_OLD_PLACES = (
    (r"\(N\)", "(L)"),
    (r"\((N|L)\)", "(NOUSE)"),
    (r"\(usual\)", "(official)"),
    (r"\((usual|official)\)", "(old)"),
    (r"\((current|spcu)\b", "(ended"),
    (r"^Name to use$", "Legal first name"),
    (r"^(Name to use|Legal first name)$", "Former name"),
    (r"^(SPCU.*)", r"\1(ended)"),
)
_NAME_COLUMNS = ("Legal first name", "Former name", "Name to use")
_BYSTANDERS = ("CTP-013", "CTP-014")


class Change(NamedTuple):
    """What became of one place. None is no value."""

    place: str
    was: Any
    becomes: Any


class Damage(NamedTuple):
    """`records` are all that the file holds, by case: those of the damaged case, and of one other."""

    format: str
    case_id: str
    name: str
    record_kind: str
    changes: tuple[Change, ...]
    records: dict


def damages(format, case_id):
    """Each one once. Where two leave the same records, that of the smaller part is kept."""
    case = _Case(format, case_id)
    seen = {repr(case.records)}
    for damage in case.damages():
        if (key := repr(damage.records[case_id]) + (damage.name if damage.name == "swap" else "")) not in seen:
            seen.add(key)
            yield damage


@cache
def _spots(format, case_id):
    """Each spot of the case with its record's number, by the kind of record and the place."""
    walk, found = FORMATS[format].walk, {}
    for number, record in enumerate(healthy(format)[case_id]):
        kind = walk.kind(record)
        for spot in walk.spots(record):
            found.setdefault((kind, spot.place), []).append((number, spot))
    return found


def _others(case_id):
    """Those with other pronouns and an order come first, as most can go wrong with them. Then the next in turn."""
    own = chart(case_id)
    others = [other for other in charts() if other.case_id != case_id]
    others.sort(key=lambda other: (other.pronouns == own.pronouns, not other.orders, other.case_id < case_id))
    return [other.case_id for other in others]


def _likeness(place):
    return "name" if place in _NAME_COLUMNS else unlabelled(place)


class _Case:
    def __init__(self, format, case_id):
        self.format, self.case_id, self.walk = format, case_id, FORMATS[format].walk
        self.site = healthy(format)
        self.records, self.spots = self.site[case_id], _spots(format, case_id)
        self.others = _others(case_id)
        self.bystander = next(other for other in _BYSTANDERS if other != case_id)
        self.alike = {}
        for (kind, place), found in self.spots.items():
            self.alike.setdefault((kind, _likeness(place)), []).extend(found)

    def damages(self):
        everything = [(kind, number, spot) for (kind, _), found in self.spots.items() for number, spot in found]
        for kind, number, spot in sorted(everything, key=lambda found: -len(found[2].path)):
            yield from self._replacements(kind, number, spot)
            yield from self._swaps(kind, number, spot)
        yield from self._additions()

    def _replacements(self, kind, number, spot):
        values = [("blank", None, None)]
        values += [("cut", value, None) for value in self.walk.cuts(spot)]
        values += [("recode", code, None) for code in CODES.get(unlabelled(spot.place), "").split()]
        for current, old in _OLD_PLACES:
            if (place := re.sub(current, old, spot.place)) != spot.place:
                values += [("old", found.value, None) for _, found in self.spots.get((kind, place), ())]
        if donor := self._donor(kind, spot):
            values.append(("take", donor[2].value, donor[0]))
        for name, value, other in values:
            if repr(value) == repr(spot.value):
                continue
            changes = [Change(spot.place, spot.value, value)]
            yield self._damage(name, kind, changes, self._put(self.records, number, spot.path, value), other)
            if name != "cut" and spot.path:
                copy = self.walk.put(self.walk.later(self.records[number]), spot.path, value)
                yield self._damage(f"later {name}", kind, changes, [*self.records, copy], other)

    def _swaps(self, kind, number, spot):
        """With another patient, and with a like part of this one. Whole items that trade places are only reordered."""
        if spot.path and (donor := self._donor(kind, spot)):
            other, their_number, theirs = donor
            own = self._put(self.records, number, spot.path, theirs.value)
            their_records = self._put(self.site[other], their_number, theirs.path, spot.value)
            changes = [Change(spot.place, spot.value, theirs.value), Change(spot.place, theirs.value, spot.value)]
            yield self._damage("swap", kind, changes, own, other, their_records)
        for sibling_number, sibling in self._siblings(kind, spot):
            is_reordering = not spot.path or (spot.is_item and number == sibling_number)
            if (sibling_number, sibling.path) > (number, spot.path) and not is_reordering:
                own = self._put(self.records, number, spot.path, sibling.value)
                own = self._put(own, sibling_number, sibling.path, spot.value)
                changes = [Change(spot.place, spot.value, sibling.value)]
                changes.append(Change(sibling.place, sibling.value, spot.value))
                yield self._damage("swap own", kind, changes, own)
                return

    def _additions(self):
        """Where this patient has nothing, what another has."""
        tried = set(self.spots)
        for other in self.others:
            for (kind, place), [(_, theirs), *_] in _spots(self.format, other).items():
                if (kind, place) not in tried and (kind, theirs.parent) in self.spots:
                    tried.add((kind, place))
                    number, parent = self.spots[kind, theirs.parent][-1]
                    path = parent.path + theirs.path[len(parent.path) :]
                    own = self._put(self.records, number, path, theirs.value, theirs.is_item)
                    yield self._damage("add", kind, [Change(place, None, theirs.value)], own, other)

    def _donor(self, kind, spot):
        """The next case that has another value in this place, with its record's number and its spot."""
        for other in self.others:
            for number, theirs in _spots(self.format, other).get((kind, spot.place), ()):
                if theirs.value != spot.value:
                    return other, number, theirs
        return None

    def _siblings(self, kind, spot):
        """This patient's like parts with other values: their other names, answers or orders."""
        for number, sibling in self.alike[kind, _likeness(spot.place)]:
            if sibling.value != spot.value and len(sibling.path) == len(spot.path):
                yield number, sibling

    def _put(self, records, number, path, value, insert=False):
        changed = self.walk.put(records[number], path, value, insert)
        return [*records[:number], *([changed] if changed else []), *records[number + 1 :]]

    def _damage(self, name, kind, changes, own, other=None, their_records=None):
        other = other or self.bystander
        records = {self.case_id: own, other: their_records or self.site[other]}
        return Damage(self.format, self.case_id, name, kind, tuple(changes), records)
