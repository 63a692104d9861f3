"""The walk over a Bundle's entry."""

import json
from decimal import Decimal

from support import AS_OF
from sweep import tree
from sweep.tree import cuts as cuts
from sweep.tree import put as put

_EXTENSIONS = {
    "individual-genderIdentity": "identity",
    "individual-pronouns": "pronouns",
    "individual-recordedSexOrGender": "sex",
    "patient-sexParameterForClinicalUse": "spcu",
}


def entries(export):
    """Each with the version that a server would give it."""
    meta = {"versionId": "1", "lastUpdated": f"{AS_OF}T09:00:00Z"}
    bundle = json.loads(export, parse_float=Decimal, parse_int=Decimal)
    return [put(entry, ("resource", "meta"), meta) for entry in bundle["entry"]]


def kind(entry):
    resource = entry["resource"]
    if resource["resourceType"] == "Observation":
        return "Observation(result)" if "valueQuantity" in resource else "Observation(support)"
    return resource["resourceType"]


def spots(entry):
    """The resource's places begin with its type, and the others with `entry`."""

    def named(place):
        return place and place.replace("entry.resource", kind(entry), 1)

    for spot in tree.spots(entry, "entry", _label):
        yield spot._replace(place=named(spot.place), parent=named(spot.parent))


def _label(name, item):
    if name == "name":
        return f"({item['use']})"
    if name != "extension":
        return ""
    ends = [part["valuePeriod"].get("end") for part in item.get("extension", ()) if "valuePeriod" in part]
    if any(end and end < str(AS_OF) for end in ends):
        return "(ended)"
    return f"({_EXTENSIONS.get(item['url'].rpartition('/')[2], item['url'])})"


def later(entry):
    return put(entry, ("resource", "meta"), {"versionId": "2", "lastUpdated": f"{AS_OF}T18:00:00Z"})
