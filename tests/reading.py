"""What the readers' tests share: small records, and the evidence of a pack in other forms."""

import io
import json
import tempfile
import zipfile
from datetime import date, datetime
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import openpyxl
import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from support import pack

OURS, FAMILY = "CSYN-CTP-002", "ZZZTESTCONTEXTSAFE"
NOON = datetime(2027, 1, 1, 12)
STRUCTURE = "http://hl7.org/fhir/StructureDefinition/"
SHE = "GSP|1|S||90778-2^Pronouns^LN|LA29519-8^she^LN"
HE = "GSP|1|S||90778-2^Pronouns^LN|LA29518-0^he^LN"


def read(*contents, patients=None, since=None, **settings):
    """The reading of these files, each given as bytes, text or JSON data."""
    settings = ReadSettings(**settings)
    gate = Gate(Roster.of(pack().cases, patients or {}), skip_others=settings.other_patients == "skip")
    with tempfile.TemporaryDirectory() as folder:
        sources = []
        for number, content in enumerate(contents, 1):
            written = content if isinstance(content, str | bytes) else json.dumps(content)
            path = Path(folder, f"export{number}")
            path.write_bytes(written.encode() if isinstance(written, str) else written)
            sources.append(Source.at(path, path.name))
        return read_boundary(sources, Intake("ehr", settings, gate, since))


def refused(*contents, **settings):
    with pytest.raises(Refusal) as raised:
        read(*contents, **settings)
    return raised.value


def tokens(reading, concept):
    return [token for each in reading.sightings for token in each.content.values if token.concept == concept]


def codes(reading, concept):
    return [token.written for token in tokens(reading, concept)]


def pid(identifier=OURS, name=f"{FAMILY}^CSYN-BRIAR^^^^^N", sex="M"):
    born = next((case.birth_date for case in pack().cases if case.identifier == identifier), date(1984, 9, 23))
    return f"PID|1||{identifier}||{name}||{born:%Y%m%d}|{sex}"


def message(*segments, kind="ADT^A08", flag="T", time="20270101120000", charset=""):
    header = f"MSH|^~\\&|APP|SITE|||{time}||{kind}|1|{flag}|2.5.1||||||{charset}"
    return "".join(f"{segment}\r" for segment in (header, *segments))


def patient(identifier=OURS, id="p1", family=FAMILY, given="CSYN-BRIAR", **more):
    names = [{"use": "usual", "family": family, "given": [given]}]
    return {"resourceType": "Patient", "id": id, "identifier": [{"value": identifier}], "name": names, **more}


def concept(code, system=None):
    return {"coding": [{"code": code} | ({"system": system} if system else {})]}


def observation(value="43.0", subject="Patient/p1", code="CS-ALPHA", **more):
    fields = {"resourceType": "Observation", "status": "final", "code": concept(code)}
    quantity = {"valueQuantity": {"value": value}} if value else {}
    return fields | {"subject": {"reference": subject}} | quantity | more


def bundle(*resources, type="collection", base=None, **more):
    entries = [
        {"resource": each} | ({"fullUrl": f"{base}{each['resourceType']}/{each['id']}"} if base else {})
        for each in resources
    ]
    return {"resourceType": "Bundle", "type": type, "entry": entries, **more}


def ndjson(*resources):
    return "".join(json.dumps(each) + "\n" for each in resources)


def fhir_xml(resource):
    kind = resource["resourceType"]
    return f'<{kind} xmlns="http://hl7.org/fhir">{_xml_children(resource)}</{kind}>'


def _xml_children(element, skip="resourceType"):
    items = (
        (name, each)
        for name, value in element.items()
        for each in (value if isinstance(value, list) else [value])
        if name != skip
    )
    return "".join(_xml_element(name, each) for name, each in items)


def _xml_element(name, value):
    if not isinstance(value, dict):
        return f"<{name} value={quoteattr(json.dumps(value) if isinstance(value, bool) else str(value))}/>"
    if name == "extension":
        return f"<extension url={quoteattr(value['url'])}>{_xml_children(value, skip='url')}</extension>"
    return f"<{name}>{fhir_xml(value) if 'resourceType' in value else _xml_children(value)}</{name}>"


def connector(number, status="SENT", encrypted="false", **stages):
    contents = "".join(
        f"<{stage}><encrypted>{encrypted}</encrypted>"
        f"<content>{escape(content).replace(chr(13), '&#xd;')}</content></{stage}>"
        for stage, content in stages.items()
    )
    names = f"<metaDataId>{number}</metaDataId><connectorName>Connector {number}</connectorName>"
    body = f"{names}<status>{status}</status>{contents}"
    return f"<entry><int>{number}</int><connectorMessage>{body}</connectorMessage></entry>"


def mirth(*connectors):
    return f"<message><connectorMessages>{''.join(connectors)}</connectorMessages></message>\n"


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def xlsx(*sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()
