"""Walk a document to its resources, through Bundles and `contained`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.fhir.elements import Json, many, one, text

DELETED = "(deleted)"


class Entry(NamedTuple):
    """`bundle` and `container` are the pointers of what holds the resource. A Bundle comes after its entries."""

    resource: Json
    pointer: str
    full_url: str = ""
    bundle: str = ""
    position: int = 0
    container: str | None = None


def document_entries(document: Any, pointer: str) -> Iterator[Entry]:
    if isinstance(document, list):
        for index, part in enumerate(document):
            yield from document_entries(part, f"{pointer}/{index}")
    elif isinstance(document, dict) and isinstance(document.get("resourceType"), str):
        yield from _with_parts(Entry(document, pointer))
    else:
        mend = "Move the file out of the evidence folder, or export whole resources."
        raise Refusal("unknown_format", pointer, "this JSON is not a FHIR resource", mend)


def bundle_entries(entry: object, bundle_pointer: str, position: int) -> Iterator[Entry]:
    fields = one(entry)
    bundle = bundle_pointer + "/entry"
    request = one(fields.get("request"))
    if request.get("method") != "DELETE" and (resource := one(fields.get("resource"))):
        yield from _with_parts(
            Entry(resource, f"{bundle}/{position}/resource", text(fields.get("fullUrl")), bundle, position)
        )
    elif request.get("method") == "DELETE":
        url = text(request.get("url")) or text(fields.get("fullUrl"))
        response = one(fields.get("response"))
        meta = {"lastUpdated": response.get("lastModified"), "versionId": text(response.get("etag")).strip('W/"')}
        yield Entry({"resourceType": DELETED, "meta": meta}, f"{bundle}/{position}", url, bundle, position)


def _with_parts(entry: Entry) -> Iterator[Entry]:
    resource = entry.resource
    if resource.get("resourceType") == "Bundle":
        for position, part in enumerate(many(resource.get("entry"))):
            yield from bundle_entries(part, entry.pointer, position)
    elif "contained" in resource:
        for index, part in enumerate(many(resource["contained"])):
            url = f"#{text(part.get('id'))}"
            yield entry._replace(
                resource=part,
                pointer=f"{entry.pointer}/contained/{index}",
                full_url=url,
                container=entry.pointer,
            )
    yield entry
