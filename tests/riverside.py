"""Riverside, the tutorial's invented hospital. `python tests/riverside.py` rewrites its exports in fixtures/tutorial/.

It imports nothing of ContextSafe: its patients are taken from the keying sheet, so it checks the readers from outside.
"""

import json
from pathlib import Path
from typing import NamedTuple

FAMILY = "ZZZTESTCONTEXTSAFE"
BUILDS = {"2027.1": "20270111", "2027.2": "20270412"}  # The day of each round of testing.


class Patient(NamedTuple):
    number: int
    legal: str
    chosen: str
    born: str
    sex: str
    identity: str
    pronouns: str

    @property
    def mrn(self):
        return f"R{70400 + self.number}"

    @property
    def family(self):
        return FAMILY if self.number < 100 else f"OTHER{self.number}"


class Order(NamedTuple):
    patient: int
    test: str
    spcu: str
    result: float


# Riverside's pick lists. Identity: 1 woman, 2 man, 5 nonbinary, 9 declined. Pronouns: 1 she, 2 he, 3 they, 9 declined.
PATIENTS = [
    Patient(1, "CSYN-ALDER", "CSYN-ASH", "1991-04-17", "X", "G5", "P3"),
    Patient(2, "CSYN-BASIL", "CSYN-BRIAR", "1984-09-23", "M", "G1", "P1"),
    Patient(3, "CSYN-CLOVER", "CSYN-CEDAR", "1996-01-28", "F", "G2", "P2"),
    Patient(4, "CSYN-DAHLIA", "CSYN-DUNE", "1988-11-19", "F", "G5", "P3"),
    Patient(5, "CSYN-ELM", "CSYN-ERICA", "1979-07-25", "F", "G1", "P1"),
    Patient(6, "CSYN-FLINT", "CSYN-FERN", "1962-02-14", "M", "G1", "P1"),
    Patient(7, "CSYN-GORSE", "CSYN-GALE", "2000-08-30", "X", "G9", "P9"),
    Patient(8, "CSYN-HEATH", "CSYN-HEATH", "1973-12-21", "U", "", ""),
    Patient(9, "CSYN-IVO", "CSYN-ZO\u00cb", "1993-05-16", "F", "G1", "P1"),
    Patient(10, "CSYN-JUNIPER", "CSYN-JAY", "1990-10-27", "X", "G5", "P3"),
    Patient(11, "CSYN-KALMIA", "CSYN-KESTREL", "1986-03-22", "F", "G2", "P2"),
    Patient(12, "CSYN-LINDEN", "CSYN-LARK", "1998-06-13", "X", "G5", "P3"),
    Patient(13, "CSYN-MYRTLE", "CSYN-MYRTLE", "1981-01-24", "F", "G1", "P1"),
    Patient(14, "CSYN-NETTLE", "CSYN-NETTLE", "1977-09-18", "M", "G2", "P2"),
]
OTHERS = [Patient(n, f"GIVEN{n}", f"CHOSEN{n}", "1970-01-01", "FM"[n % 2], "G7", "P7") for n in range(101, 131)]
ORDERS = [
    Order(2, "2040", "CF", 40),
    Order(3, "2040", "CM", 39),
    Order(4, "2040", "CM", 40),
    Order(5, "2040", "CM", 70),
    Order(5, "2075", "", 9),
    Order(6, "3300", "CM", 61),
    Order(8, "1010", "", 4.4),
    Order(11, "2040", "", 45),  # The order form cannot take an ended answer, so it is left empty.
    Order(11, "2075", "CM", 8),
    Order(12, "4120", "", 45),
    Order(13, "4120", "", 19),
    Order(14, "4120", "", 44),
]

# The laboratory's dictionary: a unit, and bounds by SPCU, by sex, or for anyone else.
TESTS = {
    "1010": ("mmol/L", {"": (3.6, 5.2)}),
    "2040": ("U/L", {"CF": (30, 50), "CM": (40, 70), "": (40, 50)}),
    "2075": ("ug/L", {"CF": (4, None), "CM": (7, None), "": (8, None)}),
    "3300": ("ng/mL", {"CF": (None, 15), "CM": (None, 60), "": (None, 25)}),
    "4120": ("mg/dL", {"F": (20, 36), "M": (26, 44), "": (26, 36)}),
}
SNOMED = "http://snomed.info/sct"
IDENTITIES = {
    "G1": (SNOMED, "446141000124107"),
    "G2": (SNOMED, "446151000124109"),
    "G5": (SNOMED, "33791000087105"),
    "G9": ("http://terminology.hl7.org/CodeSystem/data-absent-reason", "asked-declined"),
}


def orders_of(patient):
    return [(880100 + index, order) for index, order in enumerate(ORDERS) if order.patient == patient.number]


def registration():
    lines = ["Riverside staging: new registrations", "", "Chart no,Last name,First name,Goes by,DOB,Sex,GI code,Pron"]
    for p in PATIENTS:
        lines.append(",".join([p.mrn, p.family, p.legal, p.chosen, p.born, p.sex, p.identity, p.pronouns]))
    return lines


def ehr():
    for p in PATIENTS:
        resource = {
            "resourceType": "Patient",
            "id": f"e{p.number}k",
            "identifier": [{"system": "https://riverside.example/mrn", "value": p.mrn}],
            "name": [
                {"use": "official", "family": p.family, "given": [p.legal]},
                {"use": "usual", "family": p.family, "given": [p.chosen]},
            ],
            "gender": {"F": "female", "M": "male", "X": "other", "U": "unknown"}[p.sex],
            "birthDate": p.born,
        }
        if p.identity:
            system, code = IDENTITIES[p.identity]
            url = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-genderIdentity"
            resource["extension"] = [
                {"url": url, "valueCodeableConcept": {"coding": [{"system": system, "code": code}]}}
            ]
        yield json.dumps(resource, separators=(",", ":"))


def opening(build, sender, receiver, kind, p):
    names = f"{p.family}^{p.legal}^^^^^L~{p.family}^{p.chosen}^^^^^N"
    control = f"{kind[:3]}{p.number}"
    return [
        f"MSH|^~\\&|{sender}|RIVERSIDE|{receiver}|RIVERSIDE|{BUILDS[build]}0930||{kind}|{control}|T|2.3",
        f"PID|1||{p.mrn}^^^RIV^MR||{names}||{p.born.replace('-', '')}|{p.sex}",
    ]


def after_the_engine(build, p):
    """The second release's translation table has no row for X, and defaults to U."""
    return p._replace(sex="U") if build == "2027.2" and p.sex == "X" else p


def z_segment(p):
    return f"ZPD|1|{p.pronouns}|{p.identity}"


def interface(build):
    for p in sorted(PATIENTS + OTHERS, key=lambda p: p.number % 14):
        p = after_the_engine(build, p)
        yield f"{BUILDS[build]} 09:30 INFO to_lis sent"
        yield from [*opening(build, "ENGINE", "LIS", "ADT^A04", p), z_segment(p), ""]
        if orders_of(p):
            yield f"{BUILDS[build]} 09:30 INFO to_lis sent"
            yield from [*opening(build, "ENGINE", "LIS", "ORM^O01", p), z_segment(p)]
            for number, order in orders_of(p):
                yield from [f"ORC|NW|{number}", f"OBR|1|{number}||{order.test}^TEST {order.test}^RIVLAB"]
                if order.spcu:
                    yield f"OBX|1|CE|CLINSEX^Sex for this test^RIVLAB||{order.spcu}||||||F"
            yield ""


def range_and_flag(build, p, order):
    bounds = TESTS[order.test][1]
    if build == "2027.1" and "F" in bounds and p.sex not in bounds:
        return "", ""  # The first release has no range for a patient who is neither F nor M.
    low, high = bounds.get(order.spcu or p.sex, bounds[""])
    if high is None:
        return f">{low}", "" if order.result > low else "L"
    if low is None:
        return f"<{high}", "" if order.result < high else "H"
    return f"{low}-{high}", "L" if order.result < low else "H" if order.result > high else ""


def lis_return(build):
    for p in PATIENTS:
        p = after_the_engine(build, p)
        if orders_of(p):
            yield from opening(build, "LIS", "ENGINE", "ORU^R01", p)
        for number, order in orders_of(p):
            test = f"{order.test}^TEST {order.test}^RIVLAB"
            reference, flag = range_and_flag(build, p, order)
            yield f"OBR|1|{number}|L{number + 5000}|{test}"
            yield f"OBX|1|NM|{test}||{order.result}|{TESTS[order.test][0]}|{reference}|{flag}|||F"


def billing(build):
    for p in PATIENTS:
        p = after_the_engine(build, p)
        yield from opening(build, "ENGINE", "BILLING", "ADT^A04", p)
        if build == "2027.2":
            yield z_segment(p)  # The second release no longer strips Z-segments from this feed.


def exports(build):
    """Each file's bytes, by its path under evidence/<build>/."""
    files = {
        "registration/new-registrations.csv": (registration(), "\n"),
        "ehr/Patient.ndjson": (ehr(), "\n"),
        "interface/to_lis.log": (interface(build), "\n"),
        "lis_return/results.hl7": (lis_return(build), "\r"),
        "billing/adt.hl7": (billing(build), "\r"),
    }
    return {name: "".join(line + end for line in lines).encode() for name, (lines, end) in files.items()}


if __name__ == "__main__":
    for label in BUILDS:
        for name, content in exports(label).items():
            # One flat folder is one package to install; the name says where the file goes.
            path = Path(__file__).parent.parent / "fixtures/tutorial/exports" / f"{label}--{name.replace('/', '--')}"
            path.write_bytes(content)
