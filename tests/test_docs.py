import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from contextsafe.contracts.pathway import Boundary, Pathway
from contextsafe.tasks.evaluation import table
from support import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name)
def test_the_commands_of_a_page_work_as_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in blocks(page, "sh", "python"):
        if language == "python":
            subprocess.run([sys.executable, "-c", text], check=True, capture_output=True)
            continue
        for line in filter(None, text.splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            exits = re.search(r"# exits (\d+)", line)
            assert program == "contextsafe"
            outcome = cli(*arguments)
            assert outcome.code == (int(exits[1]) if exits else 0), (line, outcome.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_evaluator_has_a_function_for_each_row_of_the_outcome_table_in_its_order():
    text = (ROOT / "docs/outcomes.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.+?) \| `[a-z_]+` \| ", text.partition("| At a boundary |")[2].partition("\n\n")[0])
    functions = [found for found in vars(table).values() if getattr(found, "__module__", "") == table.__name__]

    public = [function for function in functions if function.__name__[0] != "_" and function is not table.judge]

    assert [function.__doc__.splitlines()[0] for function in public] == [f"{row}." for row in rows]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text(encoding="utf-8")] == []


def test_the_pathway_reference_has_every_key_and_a_valid_example():
    page = ROOT / "docs/pathway.md"
    text = page.read_text(encoding="utf-8")

    assert [key for key in (*Pathway.model_fields, *Boundary.model_fields) if f"`{key}`" not in text] == []
    assert "billing" in Pathway.model_validate(tomllib.loads(blocks(page, "toml")[0][1])).boundaries
