"""What `diff` and `history` say of several builds."""

import pytest

from contextsafe.pipeline import api
from contextsafe.pipeline.explaining.builds import natural_order
from report_support import give_faults, page, words
from support import Site, cli

PRONOUNS, COERCED, RANGE = ("F-004", "interface"), ("F-007", "lis_return"), ("F-019b", "lis_return")


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("releases"))
    give_faults(site, "1.9", [PRONOUNS, RANGE, ("F-001", "interface"), ("F-006", "interface")])
    give_faults(site, "1.10", [PRONOUNS, COERCED, ("F-002", "interface")])
    give_faults(site, "1.11", [("F-004", "ehr")])
    site.give("lis_return", {}, "1.11")
    for build in ("1.9", "1.10", "1.11"):
        api.run(site.pathway, build)
    return site


def stories(terminal):
    told, heading = {}, None
    for line in terminal.splitlines():
        if not line.startswith(" "):
            heading = line.rstrip(":")
        told[heading] = f"{told.get(heading, '')} {line.strip()}"
    return told


def test_diff_tells_each_story_under_its_heading(releases):
    outcome = cli("diff", releases.pathway, "1.9", "1.10")
    told = stories(outcome.out)

    assert outcome.code == 1
    assert "recorded sex or gender was forced to another value, first seen at lis_return" in told["Newly broken"]
    assert "CTP-012: lab result lost its reference range" in told["Fixed"]
    assert "pronouns were dropped" in told["Still failing"]
    assert "legal name was shown" in told["Failing differently"]
    assert "Before: name to use was dropped." in told["Failing differently"]
    assert "Inputs that changed: evidence at interface, lis_return" in outcome.out


def test_a_boundary_that_went_dark_is_no_longer_checked_and_not_fixed(releases):
    terminal = cli("diff", releases.pathway, "1.10", "1.11").out
    markdown = cli("diff", releases.pathway, "1.10", "1.11", "--format", "markdown").out
    html = words(page(releases.built("diff-1.10/delta.html", "1.11").read_bytes()))

    assert "was forced" in stories(terminal)["No longer checked"] and "was forced" not in stories(terminal)["Fixed"]
    assert "Changes between two builds 1.10 → 1.11 " in html
    assert "### ? No longer checked" in markdown
    for text in (terminal, markdown, html):
        assert "checks that passed are no longer made" in text and "It is not known to be fixed." in text


def test_identical_builds_give_one_line(releases):
    for style in ("text", "markdown"):
        outcome = cli("diff", releases.pathway, "1.9", "1.9", "--format", style)

        assert outcome.code == 0
        (line,) = outcome.out.splitlines()
        assert "identical" in line and "still failing" in line


def test_a_fix_made_by_loosening_a_setting_shows_as_one(site):
    for build in ("before", "after"):
        give_faults(site, build, [("F-004", "lis_return")])
    site.run(build="before")
    site.configure("lis_return", 'may_omit = ["pronouns"]')
    site.run(build="after")

    told = cli("diff", site.pathway, "before", "after").out

    assert "Fixed" not in told and "pronouns were dropped" in stories(told)["No longer checked"]
    assert "Loosened at lis_return (may_omit). May be missing without failing: pronouns." in told


def test_a_pass_won_by_leaving_out_messages_is_not_told_as_a_plain_fix(site):
    give_faults(site, "faulty", [("F-007", "interface")])
    wrong = (site.folder / "evidence/faulty/interface/interface-export.dat").read_bytes()
    admissions = b"".join(b"MSH|" + each for each in wrong.split(b"MSH|") if b"|ADT^" in each)
    for build in ("1", "2"):
        site.add_build(build)
        site.write(f"evidence/{build}/interface/interface-export.dat", admissions)
    site.run(build="1")
    site.configure("interface", 'may_omit = ["lab_result"]\nmessage_types = ["OML"]')
    site.run(build="2")

    said = [cli("diff", site.pathway, "1", "2", "--format", style).out for style in ("text", "markdown")]
    html = page(site.built("diff-1/delta.html", "2").read_bytes())

    for text in (*said, words(html), cli("history", site.pathway).out):
        assert "so the system may be as it was" in text
    assert "### ! Fixed" in said[1] and not html.select("article.pass")


def test_a_mended_range_is_doubted_only_where_the_sex_that_chose_it_now_fails(releases):
    doubted = stories(cli("diff", releases.pathway, "1.9", "1.10").out)["Fixed"]
    plain = stories(cli("diff", releases.pathway, "1.9", "1.11").out)["Fixed"]
    fixes = cli("diff", releases.pathway, "1.9", "1.10", "--format", "json").json["findings"]

    assert "may hide this fault" in doubted and "may " not in plain
    assert [each["before"]["concept"] for each in fixes if each["doubt"]] == ["lab_result"]


def test_a_failure_that_outlives_its_origin_is_not_newly_broken(site):
    give_faults(site, "before", [PRONOUNS])
    give_faults(site, "after", [("F-004", "lis_return")])
    for build in ("before", "after"):
        site.run(build=build)

    outcome = cli("diff", site.pathway, "before", "after")

    assert outcome.code == 0 and "Newly broken" not in outcome.out
    assert "first seen at lis_return" in stories(outcome.out)["Still failing"]
    assert "first seen at interface" in stories(outcome.out)["Fixed"]


def test_a_fix_does_not_hide_that_the_next_boundary_went_unobserved(site):
    give_faults(site, "before", [PRONOUNS])
    give_faults(site, "after", [])
    site.give("lis_return", {}, "after")
    for build in ("before", "after"):
        site.run(build=build)

    told = stories(cli("diff", site.pathway, "before", "after").out)

    assert "checks that failed are no longer made" in told["No longer checked"]


def test_builds_that_observed_nothing_do_not_compare_as_all_well(site):
    site.run(build="empty")

    (line,) = cli("diff", site.pathway, "empty", "empty").out.splitlines()

    assert "identical" in line and "checks undecided" in line


def test_a_new_boundary_is_not_a_loosened_setting(site):
    site.run()
    site.configure("portal", 'after = "ehr"\nmay_omit = ["lab_result"]')
    site.add_build("b2")
    site.run(build="b2")

    told = cli("diff", site.pathway, "b1", "b2").out

    assert "Loosened" not in told and "checks undecided" in told


def test_an_old_failure_that_reaches_another_boundary_is_told(site):
    give_faults(site, "before", [PRONOUNS])
    give_faults(site, "after", [PRONOUNS])
    site.give("lis_return", {}, "before")
    for build in ("before", "after"):
        site.run(build=build)

    told = stories(cli("diff", site.pathway, "before", "after").out)

    assert "pronouns were dropped, now also at lis_return" in told["Newly broken"]


def test_history_shows_in_which_build_each_finding_began_and_ended(releases):
    history = cli("history", releases.pathway, "--json").json
    lives = {
        (each["finding"]["concept"], each["finding"]["checkpoint"]): (each["began"], each["ended"], each["state"])
        for each in history["findings"]
        if each["finding"]["case_id"] == "CTP-012"
    }

    assert [each["build"] for each in history["builds"]] == ["1.9", "1.10", "1.11"]
    assert lives["lab_result", "lis_return"] == ("1.9", "1.10", "fixed")
    assert lives["pronouns", "interface"] == ("1.9", "1.11", "moved")
    assert lives["pronouns", "ehr"] == ("1.11", None, "open")
    assert lives["recorded_sex_or_gender", "lis_return"] == ("1.10", None, "not_checked")
    assert "began in 1.9; fixed in 1.10" in cli("history", releases.pathway).out


def test_history_takes_builds_in_the_order_given_and_otherwise_starts_at_the_baseline(releases):
    history = cli("history", releases.pathway, "1.10", "1.9", "--json").json

    assert [each["build"] for each in history["builds"]] == ["1.10", "1.9"]
    assert sorted(["r10", "2027.1", "baseline", "R9"], key=natural_order) == ["baseline", "2027.1", "R9", "r10"]


def test_history_before_any_run_says_how_to_start(site):
    assert "contextsafe run" in cli("history", site.pathway).out
    assert cli("history", site.folder / "typo.toml").error["code"] == "input_unreadable"
