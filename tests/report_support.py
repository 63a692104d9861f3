"""Builds for the tests of the reports, made without luigi, and a reader for their pages."""

from datetime import date

from bs4 import BeautifulSoup

from contextsafe.fixtures.hospital.demo import FEEDS
from contextsafe.fixtures.hospital.faults import FAULTS
from contextsafe.fixtures.hospital.simulator import Hospital, Injection
from contextsafe.pipeline import api
from support import AS_OF, Site, charts

MANY_FAULTS = (
    *(("F-002", "ehr"), ("F-005", "ehr"), ("F-009", "registration"), ("F-007", "interface")),
    *(("F-006", "interface"), ("F-012", "interface"), ("F-014", "ehr"), ("F-004", "lis_return")),
    *(("F-022", "lis_return"), ("F-033", "lis_return"), ("F-008", "ehr")),
)
ACCEPTED_UNTIL = date(2027, 3, 31)


def give_faults(site, build, faults):
    hospital = Hospital(charts(), FEEDS, AS_OF)
    exports = hospital.exports(*(Injection(FAULTS[name], at) for name, at in faults))
    for boundary, content in exports.items():
        site.give(boundary, {f"{boundary}-export.dat": content}, build)


def hospital_site(folder, lang="en-US"):
    """Builds `good`, `one`, `many` and `none`, on a pathway with a branch that is observed in all but the last."""
    site = Site(folder)
    site.configure("portal", 'after = "ehr"\nsystem = "Portal 4"\nmay_omit = ["lab_result"]')
    for build, faults in (("good", ()), ("one", [("F-019b", "lis_return")]), ("many", MANY_FAULTS)):
        give_faults(site, build, faults)
        site.give("portal", {"portal.json": (folder / f"evidence/{build}/ehr/ehr-export.dat").read_bytes()}, build)
    for build in ("good", "one", "many", "none"):
        api.run(site.pathway, build, lang=lang)
    return site


def page(content):
    return BeautifulSoup(content, "html.parser")


def words(element):
    return " ".join(element.get_text(" ").split())
