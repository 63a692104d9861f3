"""A file with no final line end is read only where a cut could not have changed what it says."""

import re

import pytest

from contextsafe.contracts.errors import Refusal
from hospital import export
from reading import OURS, SHE, connector, message, mirth, pid, read, refused
from support import emitted

STAGES = ("patients", "orders", "results")
V2 = {f"{style} {stage}": export(style, stages=(stage,)) for style in ("hl7v2", "hl7v2-obx") for stage in STAGES}
ALONE = {f"{name} alone": content[content.rindex(b"MSH") :] for name, content in V2.items()}
CSV = {f"csv {stage}": export("csv", stages=(stage,)) for stage in ("patients", "results")}
FILES = V2 | ALONE | CSV
# Their last segment is followed by more in other messages, or could be.
LIKE_A_CUT = {"hl7v2-obx patients"}


def said(content, **settings):
    return [(sighting.content, sighting.count) for sighting in read(content, **settings).sightings]


def said_or_refused(content, **settings):
    try:
        return said(content, **settings)
    except Refusal as refusal:
        return refusal.code


@pytest.mark.parametrize("name", V2 | CSV)
def test_every_cut_inside_a_line_of_the_last_record_is_refused_or_harmless(name):
    content = FILES[name]
    if name in V2:  # A few messages before it are enough to show how such a message ends.
        content = b"MSH".join([b"", *content.split(b"MSH")[-3:]])
    start = content.rindex(b"MSH") if name not in CSV else content.rstrip().rindex(b"\n") + 1
    cuts = [content[:end] for end in range(start + 1, len(content)) if content[end - 1] not in b"\r\n"]
    allowed = ("truncated_source", said(content))

    assert [cut[-20:] for cut in cuts if said_or_refused(cut) not in allowed] == []


@pytest.mark.parametrize("name", FILES)
def test_a_whole_file_needs_a_line_end_only_where_it_is_like_a_cut(name):
    if name in LIKE_A_CUT:
        assert "end it with a line end" in refused(FILES[name].rstrip()).message
    else:
        assert said(FILES[name].rstrip()) == said(FILES[name])


def test_a_run_refuses_a_cut_that_would_be_a_finding(site):
    site.give("lis_return", {"results.hl7": emitted()["results.hl7"].rstrip()})
    assert site.run().code == 0

    site.give("lis_return", {"results.hl7": emitted()["results.hl7"].rpartition(b"-A||119297000")[0]})
    assert site.run().error["code"] == "truncated_source"


def results(*values, more=()):
    lines = [f"OBX|{n}|NM|T{n}||{value}|g|||||F|||20270101{value}0000" for n, value in enumerate(values, 1)]
    return message(pid(), "OBR|1|||T", *lines, *more, kind="ORU^R01")


def admission(*segments):
    return message(pid(), *segments)


ENDINGS = {
    "the last analyte of a panel": (results(10, 11) + results(12, 13), True),
    "an earlier analyte": (results(10, 11) + results(12), False),
    "a lone result": (results(10), True),
    "a lone result with no status": (results(10).partition("|F|")[0], False),
    "a lone visit": (admission("PV1|1|O"), True),
    "a lone answer": (admission(SHE), True),
    "half of a lone answer": (admission(SHE[:-4]), False),
    "half of a lone patient": (admission()[:-6], False),
    "insurance": (admission("PV1|1|O", "IN1|1|A"), True),
    "insurance that a local segment follows": (admission("IN1|1|A", "ZPD|1|she") + admission("IN1|1|A"), False),
    "insurance before an order": (message(pid(), "IN1|1|A", kind="ORM^O01"), False),
    "a local segment like the others": (admission("ZPD|1|she/her") * 2, True),
    "half of a local segment": (admission("ZPD|1|she/her") + admission("ZPD|1|she"), False),
    "a log's own line": (admission(SHE) + "12:00:00 connection closed", True),
    "a log that prefixes each line": (re.sub(r"([^\r]+)", r"INFO \1", admission(SHE[:-4])), False),
    "an acknowledgement": (admission(SHE) + message("MSA|AA|1", kind="ACK"), True),
    "a closed frame": (f"\x0b{admission(SHE)}\x1c", True),
    "its length": (f"{len(admission(SHE)) - 1:010}{admission(SHE)}", True),
    "an engine's export": (mirth(connector(1, encoded=admission(SHE).rstrip())), True),
    "a cell like one above": (f"MRN,Pronouns\n{OURS},she/her\n{OURS},she/her", True),
    "half of a cell": (f"MRN,Pronouns\n{OURS},she/her\n{OURS},she", False),
    "a cell that another begins with": (f"MRN,Sex\n{OURS},U\n{OURS},UNK\n{OURS},U", False),
    "an empty flag": (f"MRN,Value,Flag\n{OURS},1,\n{OURS},9,H\n{OURS},9,", False),
    "a time like one above": (f"MRN,Sex,Result time\n{OURS},F,2027-01-01\n{OURS},F,2027-01-02", True),
    "a quoted cell": (f'MRN,Pronouns\n{OURS},"she/her"', True),
    "a column that is not read": (f"MRN,Pronouns,Note\n{OURS},she/her,any", True),
    "a footer": (f"MRN,Pronouns\n{OURS},she/her\n(1 row)", True),
    "another patient's row": (f"MRN,Pronouns\n{OURS},she/her\n777,ze", True),
    "half of an identifier": (f"Pronouns,MRN\nshe/her,{OURS}\nshe/her,{OURS[:-1]}", False),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_a_file_may_end_with(ending):
    content, is_whole = ENDINGS[ending]

    assert (said_or_refused(content.rstrip("\r"), other_patients="skip") != "truncated_source") == is_whole
    assert said(content + "\n", other_patients="skip")


def test_any_last_column_counts_where_it_is_searched_for_leaks(site):
    site.configure("interface", 'must_not_carry = ["pronouns"]')
    site.give("interface", {"export.csv": f"MRN,Sex,Note\n{OURS},M,he/h"})

    assert site.run().error["code"] == "truncated_source"
