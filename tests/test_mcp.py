import asyncio
import json
import shutil
import sys

import pytest
from mcp import Client, StdioServerParameters

from contextsafe.pipeline import answers
from contextsafe.pipeline.mcp_server import server
from support import COMMAND, cli
from upkeep_support import small_site

CHANGED = "Zanzibar"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """In b2, the EHR changes each name to use, and registration sends nothing."""
    site = small_site(tmp_path_factory.mktemp("site"), ("ehr", "registration"))
    site.add_build("b2")
    bundle = json.loads(site.evidence("ehr", "b2").read_bytes())
    for name in (name for entry in bundle["entry"] for name in entry["resource"].get("name", ())):
        if name.get("use") == "usual":
            name["given"] = [CHANGED]
    site.evidence("ehr", "b2").write_text(json.dumps(bundle))
    site.give("registration", {}, build="b2")
    assert [site.run(build=build).code for build in ("b1", "b2")] == [0, 1]
    return site


def call(site, tool, show_values=False, **arguments):
    async def ask():
        async with Client(server(answers.Answers(site.pathway, show_values))) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(ask())


def every_item(site, tool, **arguments):
    items, offset = [], 0
    while offset is not None:
        page = call(site, tool, offset=offset, **arguments).structured_content
        assert len(json.dumps(page, separators=(",", ":"))) < answers.PAGE_BYTES + 1000
        items += page["items"]
        offset = page["next_offset"]
    assert len(items) == page["total"]
    return items


def snapshot(site):
    return {path: path.stat().st_mtime_ns for path in site.folder.rglob("*")}


def test_an_assistant_can_ask_over_stdio_what_broke_and_nothing_is_written(site):
    before = snapshot(site)

    async def ask():
        started = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp", str(site.pathway)])
        async with Client(started) as client:
            tools = (await client.list_tools()).tools
            questions = {"builds": {}, "findings": {}, "diff": {}, "explain": {"case_id": "CTP-002"}}
            return tools, {name: (await client.call_tool(name, q)).structured_content for name, q in questions.items()}

    tools, told = asyncio.run(ask())

    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(told, True)
    assert [(each["build"], each["verdict"]) for each in told["builds"]["items"]] == [("b1", "pass"), ("b2", "fail")]
    assert (told["diff"]["before"], told["diff"]["after"]) == ("b1", "b2")
    broken = told["diff"]["items"][0]
    assert (broken["kind"], broken["boundary"], broken["concept"]) == ("newly_broken", "ehr", "name_to_use")
    assert told["explain"]["items"][0]["status"] == "fail"
    assert CHANGED not in json.dumps(told)
    assert snapshot(site) == before


def test_what_could_not_be_checked_is_told_too(site):
    assert {each["boundary"] for each in every_item(site, "findings") if each["kind"] == "gap"} == {"registration"}
    assert "no_longer_passing" in {each["kind"] for each in every_item(site, "diff")}


def test_values_and_file_names_are_given_only_when_allowed(site):
    hidden, shown = (
        json.dumps(every_item(site, "explain", case_id="CTP-002", show_values=allowed)) for allowed in (False, True)
    )

    for private in (CHANGED, "fhir-bundle.json", '"expected"'):
        assert private in shown
        assert private not in hidden
    assert "sha256" not in hidden


def test_small_pages_give_the_same_items(site, monkeypatch):
    whole = every_item(site, "findings")
    monkeypatch.setattr(answers, "PAGE_BYTES", 1200)

    assert call(site, "findings").structured_content["next_offset"]
    assert every_item(site, "findings") == whole


def test_one_enormous_item_cannot_break_the_limit():
    page = answers.paged([{"value": "x" * answers.PAGE_BYTES}, {"value": "y"}], 0)

    assert (list(page["items"][0]), page["next_offset"]) == (["omitted"], 1)


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("findings", {"build": "../builds/b1"}, "unknown_build"),
        ("diff", {"before": "b9"}, "unknown_build"),
        ("diff", {"after": "b1"}, "no earlier build"),
        ("explain", {"case_id": "../../pathway.toml"}, "unknown_case"),
        ("findings", {"offset": -1}, "offset"),
        ("run", {}, "run"),
    ],
)
def test_anything_but_this_pathways_builds_is_refused(site, tool, arguments, said):
    result = call(site, tool, **arguments)

    assert result.is_error
    assert said in result.content[0].text
    assert str(site.folder) not in result.content[0].text


def test_an_older_build_is_not_taken_for_a_last_one_that_was_refused(tmp_path):
    site = small_site(tmp_path)
    site.run()
    site.write("evidence/b2/registration/notes.txt", "not an export")
    assert site.run(build="b2").code == 2

    assert "no_receipt" in call(site, "findings").content[0].text
    assert [each["verdict"] for each in every_item(site, "builds")] == ["pass", None]


def relabelled(site, folder, older, newer):
    copy = small_site(folder)
    shutil.copytree(site.folder / "builds/b1", folder / "builds" / older)
    shutil.copytree(site.folder / "builds/b2", folder / "builds" / newer)
    return copy


@pytest.mark.parametrize("labels", [("baseline", "2027.2"), ("2027.9", "2027.10.1")])
def test_the_last_build_is_compared_with_the_one_before_it(site, tmp_path, labels):
    told = call(relabelled(site, tmp_path, *labels), "diff").structured_content

    assert (told["before"], told["after"]) == labels


def test_labels_that_show_no_order_must_be_named(site, tmp_path):
    site = relabelled(site, tmp_path, "pre-upgrade", "post-upgrade")

    assert "ambiguous_build" in call(site, "diff").content[0].text
    assert not call(site, "diff", before="pre-upgrade", after="post-upgrade").is_error


def test_without_the_extra_the_command_says_how_to_get_it(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)

    assert cli("mcp", site.pathway).error["code"] == "missing_extra"
