"""Changes that say the same thing another way.

Each takes an export's text and a source of chance. Each table is in an order in which they can follow one another.
"""

import csv
import io
import json
import re

from contextsafe.contracts.terminology import FEMALE_IDENTITY, LOINC, MALE_IDENTITY, SNOMED, STRUCTURE
from sweep import v2
from sweep.formats import er7

_LOINC_ANSWERS = {FEMALE_IDENTITY: "LA22879-3", MALE_IDENTITY: "LA22878-5"}
_PRONOUN_SYSTEM = "http://hl7.org/fhir/pronouns"
_PRONOUN_WORDS = {"LA29518-0": "he-him", "LA29519-8": "she-her", "LA29520-6": "they-them"}
_SNOMED_OID, _LOINC_OID = "2.16.840.1.113883.6.96", "2.16.840.1.113883.6.1"
_US_CORE_IDENTITY = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-genderIdentity"


def shuffled(items, chance):
    return chance.sample(items, len(items))


def replacing(pattern, replacement):
    return lambda text, chance: re.sub(pattern, replacement, text)


def resent(records, chance):
    return records + chance.sample(records, len(records) // 3)


def own_numbers(text, chance):
    return text.replace("ORDER-CSYN-", "77").replace("SPEC-CSYN-", "88").replace("SUP-CSYN-", "99")


_trailing_zeros = replacing(r"(?<=[0-9]\.0)(?=[|,-])", "0")
_spaced_range = replacing(r"(?<=\.[0-9])(0?)-(?=[0-9]+\.)", r"\1 - ")
_display_texts = replacing("Identifies as", "Is")


def of_messages(change):
    return lambda text, chance: er7(change(v2.messages(text.encode()), chance)).decode()


def message_order(messages, chance):
    """Messages with the same time keep their order."""
    times = shuffled(sorted({message.split("|")[6] for message in messages}), chance)
    return sorted(messages, key=lambda message: times.index(message.split("|")[6]))


def repetition_order(text, chance):
    return re.sub(r"(?<=\|)ZZZTEST[^|]*", lambda field: "~".join(shuffled(field[0].split("~"), chance)), text)


def obx_for_gsp(messages, chance):
    changed = []
    for message in messages:
        answers = re.findall(r"\rGSP\|\d\|S\|\|([^|]*)\|([^\r]*)", message)
        moved = "".join(f"\rOBX|9|CWE|{question}||{answer}||||||F" for question, answer in answers)
        changed.append(re.sub(r"\rGSP\|[^\r]*", "", message) + moved)
    return changed


def acknowledged(messages, chance):
    changed = []
    for message in messages:
        header = message.split("|")
        ack = f"MSH|^~\\&|LAB|MAIN|||{header[6]}||ACK|A{header[9]}|T|{header[11]}"
        changed += [message, f"{ack}\rMSA|{chance.choice(('AA', 'CA'))}|{header[9]}"]
    return changed


def v2_codes(codes, system):
    return replacing(rf"({'|'.join(codes)})(\^[^^|]*\^)\w+", lambda coded: codes[coded[1]] + coded[2] + system)


_NEXT_OF_KIN = "NK1|1|OTHER^PAT|SPO\rGSP|1|S||90778-2^^LN|LA29523-0^ze^LN\rGSR|1|S||M^^HL70001|payer\r"
V2 = {
    "message order": of_messages(message_order),
    "repetition order": repetition_order,
    "OBX for GSP": of_messages(obx_for_gsp),
    "type D": replacing(r"(\^{5})N(?=[|~^])", r"\1D"),
    "LOINC answers": v2_codes(_LOINC_ANSWERS, "LN"),
    "pronoun words": v2_codes(_PRONOUN_WORDS, _PRONOUN_SYSTEM),
    "OIDs": replacing(r"\^(SCT|LN)\b", lambda name: "^" + (_SNOMED_OID if name[1] == "SCT" else _LOINC_OID)),
    "display texts": _display_texts,
    "translated texts": replacing(r"\^she/her\^", "^ella^"),
    "extra segments": replacing(r"(PV1\|[^\r]*\r)", r"\1ZPI|1|anything\rAL1|1||PEANUT\r"),
    "extra fields": replacing(r"(PID\|[^\r]*)", r"\1|||1 Test Way^^Testville"),
    "next of kin": replacing(r"(?=PV1\|)", _NEXT_OF_KIN),
    "resends": of_messages(resent),
    "positive ACKs": of_messages(acknowledged),
    "trailing zeros": _trailing_zeros,
    "spaced range": _spaced_range,
    "own numbers": own_numbers,
}


def of_entries(change):
    """`change` edits the entries in place."""

    def edit(text, chance):
        bundle = json.loads(text)
        change(bundle["entry"], chance)
        return json.dumps(bundle, indent=2)

    return edit


def _objects(element):
    if isinstance(element, dict):
        yield element
        element = list(element.values())
    for child in element if isinstance(element, list) else ():
        yield from _objects(child)


def list_order(entries, chance):
    for element in _objects(entries):
        for name in ("extension", "name"):
            chance.shuffle(element.get(name, []))


def extra_resources(entries, chance):
    subject = {"reference": entries[0]["fullUrl"]}
    ze = {"url": "value", "valueCodeableConcept": {"coding": [{"system": LOINC, "code": "LA29523-0"}]}}
    pronouns = {"url": STRUCTURE + "individual-pronouns", "extension": [ze]}
    entries.append({"resource": {"resourceType": "RelatedPerson", "patient": subject, "extension": [pronouns]}})
    entries.append({"resource": {"resourceType": "Encounter", "status": "finished", "subject": subject}})


def older_extension(entries, chance):
    url = chance.choice((_US_CORE_IDENTITY, STRUCTURE + "patient-genderIdentity"))
    for element in _objects(entries):
        if element.get("url") == STRUCTURE + "individual-genderIdentity":
            element |= element.pop("extension")[0] | {"url": url}


def fhir_codes(codes, system):
    def change(entries, chance):
        for coding in _objects(entries):
            if isinstance(coding.get("code"), str) and coding["code"] in codes:
                coding |= {"system": system, "code": codes[coding["code"]]}

    return of_entries(change)


FHIR = {
    "extra resources": of_entries(extra_resources),
    "older extension": of_entries(older_extension),
    "LOINC answers": fhir_codes(_LOINC_ANSWERS, LOINC),
    "pronoun words": fhir_codes(_PRONOUN_WORDS, _PRONOUN_SYSTEM),
    "entry order": of_entries(lambda entries, chance: chance.shuffle(entries)),
    "extension order": of_entries(list_order),
    "resends": of_entries(lambda entries, chance: entries.extend(chance.sample(entries, 9))),
    "OIDs": replacing(SNOMED, f"urn:oid:{_SNOMED_OID}"),
    "extra fields": replacing('"birthDate"', '"active": true, "birthDate"'),
    "display texts": _display_texts,
    "trailing zeros": replacing(r'("value": [0-9]+\.[0-9])', r"\g<1>0"),
    "own numbers": own_numbers,
}


def of_rows(change):
    def edit(text, chance):
        header, *rows = text.splitlines(keepends=True)
        return "".join([header, *change(rows, chance)])

    return edit


def column_order(text, chance):
    columns = shuffled(list(zip(*csv.reader(io.StringIO(text)), strict=True)), chance)
    return "".join(",".join(row) + "\r\n" for row in zip(*columns, strict=True))


TABLE = {
    "row order": of_rows(shuffled),
    "resends": of_rows(resent),
    "LOINC answers": replacing(
        rf"({'|'.join(_LOINC_ANSWERS)}),{SNOMED}", lambda coded: f"{_LOINC_ANSWERS[coded[1]]},{LOINC}"
    ),
    "pronoun codes": replacing("she/her", "LA29519-8"),
    "OIDs": replacing(SNOMED, _SNOMED_OID),
    "extra fields": replacing(r"(?m)^(?=.)", "Ward,"),
    "trailing zeros": _trailing_zeros,
    "spaced range": _spaced_range,
    "own numbers": own_numbers,
    "column order": column_order,
}
