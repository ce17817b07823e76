import json
import os
import re
import sys
from urllib.parse import unquote

import pytest

from partopt.heuristics import HEURISTICS

OPTIONS = ("--costs", "no-swap", "--servers", "2", "--threads", "1")
OTHER = "name,work_ms,output_bytes,dependencies\nonly,50,0,\n"


def test_the_report_has_gaps_charts_and_its_command(cli, folder):
    (folder / "a|b $x_.csv").write_text(OTHER)
    words = ("gap", "fork.csv", "a|b $x_.csv", "--heuristic", "occ", "-o", "my gaps.md", *OPTIONS)
    assert cli(*words)[0] == 0
    text = (folder / "my gaps.md").read_text()
    assert "The optimum is proven for all 2 problems." in text
    assert "| fork | 105.00 | 90.48% |" in text
    assert r"| a\|b \$x\_ | 50.00 | 0.00% |" in text
    assert "partopt gap fork.csv 'a|b $x_.csv' --heuristic occ -o 'my gaps.md'" in text
    links = re.findall(r"\]\((.*?)\)", text)
    assert len(links) == 4
    assert all((folder / unquote(link)).stat().st_size > 1000 for link in links)


def test_a_users_function_and_plan_file_join_the_built_in_ones(cli, folder):
    (folder / "other.csv").write_text(OTHER)
    cli("solve", "fork.csv", "--heuristic", "dina", "-o", "theirs.json", *OPTIONS)
    own = ("--heuristic", "mine.py:together", "--heuristic", "theirs.json")
    results = json.loads(cli("gap", "fork.csv", "other.csv", *own, "--json", *OPTIONS)[1])
    methods = {
        model: [result["method"] for result in results if result["model"]["name"] == model]
        for model in ("fork", "other")
    }
    assert methods["fork"] == [*HEURISTICS, "together", "theirs", "auto"]
    assert methods["other"] == [*HEURISTICS, "together", "auto"]
    status, _, err = cli("gap", "other.csv", "--heuristic", "theirs.json")
    assert (status, "unknown layer 'in'" in err) == (1, True)


def test_every_input_is_read_before_any_work(cli, folder):
    status, _, err = cli(
        "gap", "fork.csv", "absent.csv", "--heuristic", "mine.py:broken", "-o", "g.md"
    )
    assert (status, "absent.csv" in err) == (2, True)
    assert not (folder / "g.md").exists()


def test_ctrl_c_reports_the_models_so_far(cli, folder):
    status, _, _ = cli(
        "gap", "fork.csv", "fork.csv", "--heuristic", "occ,mine.py:impatient", "-o", "g.md"
    )
    text = (folder / "g.md").read_text()
    assert status == 130
    assert "interrupted" in text
    assert "| models not reached | fork.csv |" in text


def test_a_report_is_not_written_under_the_name_of_another_format(cli, folder):
    status, _, error = cli("gap", "fork.csv", "-o", "gaps.pdf")
    assert (status, "FILE.md" in error, (folder / "gaps.pdf").exists()) == (2, True, False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_in_another_encoding(cli, folder):
    name = os.fsdecode("图".encode("gbk") + b"\xff")
    (folder / f"{name}.csv").write_text((folder / "fork.csv").read_text())
    assert cli("gap", f"{name}.csv", "--heuristic", "occ", "-o", f"{name}.md", *OPTIONS)[0] == 0
    assert "(%CD%BC%FF-" in (folder / f"{name}.md").read_text()
