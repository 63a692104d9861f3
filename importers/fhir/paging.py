"""Tell whether every page of a search was exported."""

from contextsafe.importers.fhir.elements import Json, many, text

# A page's links, by relation.
Page = dict[str, str]


def page_of(bundle: Json) -> list[Page]:
    """Empty, if the Bundle is not of a kind that comes in pages."""
    if bundle.get("type") not in ("searchset", "history"):
        return []
    return [{text(link.get("relation")): text(link.get("url")) for link in many(bundle.get("link"))}]


def missing_pages(pages: list[Page]) -> int:
    wanted = {page["next"] for page in pages if page.get("next")}
    unmatched = wanted - {page.get("self") for page in pages}
    # Some servers give a later page no `self` link, or another than the one that led to it.
    later = [
        page
        for page in pages
        if page.get("self") not in wanted and ("self" not in page or page.keys() & {"previous", "prev"})
    ]
    if all("next" in page for page in later):
        return len(unmatched)
    first_among_them = all("self" not in page for page in pages)
    return max(len(unmatched) - len(later) + first_among_them, 0)
