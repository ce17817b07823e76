"""The manual's examples run, its links lead somewhere, and its tables are the code's."""

import dataclasses
import re
import sys
from urllib.parse import unquote

import pytest

import partopt
from partopt import PRESETS
from partopt.cli.main import COMMANDS
from tests.manual import ROOT, read, run_examples

PAGES = [
    "adding-a-heuristic",
    "api",
    "commands",
    "cost-model",
    "formats",
    "sizing",
    "studies",
    "view",
]
MARKDOWN = sorted(
    path.relative_to(ROOT).as_posix()
    for folder in ("datasets", "docs", "formulations", "heuristics", "reports")
    for path in (ROOT / folder).rglob("*.md")
) + [path.name for path in ROOT.glob("*.md")]


@pytest.mark.parametrize("page", [*(f"docs/{name}.md" for name in PAGES), "heuristics/README.md"])
def test_examples_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # A user's heuristic adds its folder.
    run_examples(read(page), cli)


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MARKDOWN)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"(?<!\\)\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"[a-z]+:", link):
            file, _, anchor = map(unquote, link.partition("#"))
            target = ((ROOT / page).parent / file if file else ROOT / page).resolve()
            inside = target.is_relative_to(ROOT) and target.exists()
            if not inside or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert broken == []


def test_every_command_and_function_is_in_the_manual():
    commands, api = read("docs/commands.md"), read("docs/api.md")
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
    functions = [name for name in partopt.__all__ if name[0].islower()]
    assert [name for name in functions if not re.search(rf"[`.]{name}\b", api)] == []


def test_the_table_of_constants_is_the_presets():
    text = read("docs/cost-model.md").partition("## Constants")[2]
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|(.*?)\|", text, re.MULTILINE)
    for column, name in enumerate(("sgx1", "sgx1-step", "no-swap"), 1):
        written = {row[0]: row[column].strip() or row[1].strip() for row in rows}
        values = dataclasses.asdict(PRESETS[name]).items()
        assert written == {key: v if isinstance(v, str) else f"{v:g}" for key, v in values}
