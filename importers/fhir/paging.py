"""Tell whether every page of a search was exported."""

from contextsafe.importers.fhir.elements import Json, many, text


class Pages:
    def __init__(self) -> None:
        self._pages: list[dict[str, str]] = []

    def add(self, bundle: Json) -> None:
        if bundle.get("type") in ("searchset", "history"):
            self._pages.append({text(link.get("relation")): text(link.get("url")) for link in many(bundle.get("link"))})

    def missing(self) -> int:
        wanted = {page["next"] for page in self._pages if page.get("next")}
        unmatched = wanted - {page.get("self") for page in self._pages}
        # Some servers give a later page no `self` link, or another than the one that led to it.
        later = [
            page
            for page in self._pages
            if page.get("self") not in wanted and ("self" not in page or page.keys() & {"previous", "prev"})
        ]
        if all("next" in page for page in later):
            return len(unmatched)
        first_among_them = all("self" not in page for page in self._pages)
        return max(len(unmatched) - len(later) + first_among_them, 0)
