"""The walk over Mirth's own elements, around a message that it received and sent on."""

from xml.sax.saxutils import escape

from sweep import tree, v2
from sweep.tree import cuts as cuts
from sweep.tree import put as put


def stored(message):
    content = {"content": message + "\r", "encrypted": "false"}
    source = {"metaDataId": "0", "connectorName": "Source", "status": "TRANSFORMED", "raw": content}
    destination = {"metaDataId": "1", "connectorName": "To LIS", "status": "SENT", "encoded": content}
    return {"source": source, "destination": destination}


def to_xml(records):
    messages = []
    for number, record in enumerate(records, 1):
        entries = [
            {"entry": {"int": str(index), "connectorMessage": connector}}
            for index, connector in enumerate(record.values())
        ]
        connectors = f"<connectorMessages>{''.join(map(_xml, entries))}</connectorMessages>"
        messages.append(f"<message><messageId>{number}</messageId>{connectors}</message>\n")
    return "".join(messages).encode()


def _xml(element):
    if isinstance(element, str):
        return escape(element).replace("\r", "&#xd;")
    return "".join(f"<{name}>{_xml(child)}</{name}>" for name, child in element.items())


def kind(record):
    return v2.kind(record["source"]["raw"]["content"])


def spots(record):
    return tree.spots(record, "mirth")


def later(record):
    return stored(v2.later(record["source"]["raw"]["content"].rstrip("\r")))
