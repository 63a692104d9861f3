"""Changes that say the same thing another way must change no outcome."""

import json
import re

import pytest

from hospital import Judged, export

STAGES = ("patients", "orders", "results")


def messages(text):
    return re.split(r"(?=MSH\|)", text)[1:]


def own_numbers(text):
    return text.replace("ORDER-CSYN-", "77").replace("SPEC-CSYN-", "88").replace("SUP-CSYN-", "99")


def names_reversed(text):
    return re.sub(r"(?<=\|)ZZZTEST[^|]*", lambda field: "~".join(field[0].split("~")[::-1]), text)


def next_of_kin(text):
    kin = "NK1|1|OTHER^PAT|SPO\rGSP|1|S||90778-2^^LN|LA29523-0^ze^LN\rGSR|1|S||M^^HL70001|payer\r"
    return text.replace("PV1|", f"{kin}PV1|")


def pronouns_in_obx(text):
    return re.sub(r"GSP\|\d\|S\|\|(90778-2[^|]*)\|([^\r]*)\r(.*?)(?=MSH\||$)", _moved_to_the_end, text, flags=re.DOTALL)


def _moved_to_the_end(match):
    return f"{match[3]}OBX|9|CWE|{match[1]}||{match[2]}||||||F\r"


def batched(text):
    return f"FHS|^~\\&\rBHS|^~\\&\r{text}BTS|{text.count('MSH|')}\rFTS|1\r"


# In an order in which each can follow those before it.
V2_CHANGES = {
    "message order": lambda text: "".join(messages(text)[::-1]),
    "repetition order": names_reversed,
    "another carrier": pronouns_in_obx,
    "type D": lambda text: re.sub(r"(\^{5})N(?=[|~^])", r"\1D", text),
    "display texts": lambda text: text.replace("Identifies as", "Is").replace("^she/her^", "^ella^"),
    "extra segments": lambda text: text.replace("PV1|1|O\r", "PV1|1|O\rZPI|1|anything\rAL1|1||PEANUT\r"),
    "extra fields": lambda text: re.sub(r"(PID\|[^\r]*)", r"\1|||1 Test Way^^Testville", text),
    "next of kin": next_of_kin,
    "resends": lambda text: text + "".join(messages(text)[3:20]),
    "trailing zeros": lambda text: re.sub(r"(?<=[0-9]\.0)(?=[|-])", "0", text),
    "spaced range": lambda text: re.sub(r"(?<=\.[0-9])(0?)-(?=[0-9]+\.)", r"\1 - ", text),
    "own numbers": own_numbers,
    "mllp": lambda text: "".join(f"\x0b{each}\x1c\r" for each in messages(text)),
    "batch": batched,
    "line ends": lambda text: re.sub(r"(?<!\x1c)\r", "\r\n", text),
    "delimiters": lambda text: text.translate(str.maketrans("|^~", "!$*")),
}


def _edited(change):
    def edit(text):
        bundle = json.loads(text)
        change(bundle["entry"])
        return json.dumps(bundle, indent=2)

    return edit


def lists_reversed(entries):
    for entry in entries:
        for name in ("extension", "name"):
            entry["resource"].get(name, []).reverse()


def extra_resources(entries):
    subject = {"reference": next(each["fullUrl"] for each in entries if each["resource"]["resourceType"] == "Patient")}
    he = {"url": "http://hl7.org/fhir/StructureDefinition/patient-pronouns", "valueCodeableConcept": {"text": "he/him"}}
    entries.append({"resource": {"resourceType": "RelatedPerson", "patient": subject, "extension": [he]}})
    entries.append({"resource": {"resourceType": "Encounter", "status": "finished", "subject": subject}})


def us_core_identity(entries):
    for extension in (each for entry in entries for each in entry["resource"].get("extension", ())):
        if extension["url"].endswith("individual-genderIdentity"):
            extension |= extension.pop("extension")[0]
            extension["url"] = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-genderIdentity"


FHIR_CHANGES = {
    "entry order": _edited(list.reverse),
    "extension order": _edited(lists_reversed),
    "extra resources": _edited(extra_resources),
    "another carrier": _edited(us_core_identity),
    "resends": _edited(lambda entries: entries.extend(entries[:9])),
    "extra fields": lambda text: text.replace('"birthDate"', '"active": true, "birthDate"'),
    "display texts": lambda text: text.replace("Identifies as", "Is"),
    "trailing zeros": lambda text: re.sub(r'("value": [0-9]+\.[0-9])', r"\g<1>0", text),
    "own numbers": own_numbers,
    "line ends": lambda text: text.replace("\n", "\r\n"),
}
CSV_CHANGES = {
    "row order": lambda text: "".join((rows := text.splitlines(keepends=True))[:1] + rows[:0:-1]),
    "resends": lambda text: text + "".join(text.splitlines(keepends=True)[1:5]),
    "extra fields": lambda text: "".join(f"Ward,{row}" for row in text.splitlines(keepends=True)),
    "trailing zeros": V2_CHANGES["trailing zeros"],
    "spaced range": V2_CHANGES["spaced range"],
    "own numbers": own_numbers,
    "delimiters": lambda text: text.replace(",", "\t"),
    "line ends": lambda text: text.replace("\r\n", "\n"),
}
CHANGES = {"hl7v2": V2_CHANGES, "fhir": FHIR_CHANGES, "csv": CSV_CHANGES}


@pytest.mark.parametrize(("format", "name"), [(f, name) for f, each in CHANGES.items() for name in (*each, "all")])
def test_a_harmless_change_changes_no_outcome(format, name):
    plain = export(format, stages=STAGES)
    text = plain.decode()
    for each in CHANGES[format] if name == "all" else [name]:
        before, text = text, CHANGES[format][each](text)
        assert text != before, each

    outcomes = Judged({"ehr": text.encode()}).outcomes

    assert outcomes == Judged({"ehr": plain}).outcomes
    assert {status for status, _ in outcomes.values()} == {"pass", "not_applicable"}
