"""The examples and the table of constants on the pages about the model and its files."""

import dataclasses
import re
from pathlib import Path

import pytest

from partopt import PRESETS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/formats.md", "docs/cost-model.md", "heuristics/README.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"`(\w+\.\w+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    programs = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert programs
    for program in programs:
        exec(program, {})


def test_the_table_of_constants_is_the_presets():
    text = (
        (ROOT / "docs" / "cost-model.md").read_text(encoding="utf-8").partition("## Constants")[2]
    )
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|(.*?)\|", text, re.MULTILINE)
    for column, name in enumerate(("sgx1", "sgx1-step", "no-swap"), 1):
        written = {row[0]: row[column].strip() or row[1].strip() for row in rows}
        values = dataclasses.asdict(PRESETS[name]).items()
        assert written == {key: v if isinstance(v, str) else f"{v:g}" for key, v in values}
