import json

import pytest


def write_plan(folder, *partitions):
    parts = [{"layers": layers, "server": s, "weights": "resident"} for layers, s in partitions]
    (folder / "plan.json").write_text(json.dumps({"plan": {"partitions": parts}}))


def test_a_bare_plan_is_priced_and_explained(cli, folder):
    write_plan(folder, (["in", "left"], 0), (["right", "out"], 1))
    status, out, _ = cli("check", "fork.csv", "plan.json", "--costs", "no-swap", "--json")
    result = json.loads(out)
    assert (status, result["valid"], result["latency_ms"]) == (0, True, 205)
    assert (result["breakdown_ms"]["compute"], result["breakdown_ms"]["network"]) == (200, 5)


def test_stored_settings_hold_unless_overridden(cli):
    cli(
        "solve", "fork.csv", "--heuristic", "dina", "--costs", "no-swap", "--rtt", 7, "-o", "p.json"
    )
    assert "Valid: 207.00 ms" in cli("check", "fork.csv", "p.json")[1]
    out = cli("check", "fork.csv", "p.json", "--rtt", 9)[1]
    assert "Valid: 209.00 ms" in out
    assert "The file says 207.00 ms" in out


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_an_invalid_plan_says_why(cli, folder, flags):
    write_plan(folder, (["right", "out"], 1), (["in", "left"], 0))
    status, out, err = cli("check", "fork.csv", "plan.json", *flags)
    assert status == 1
    assert "needs the output of 'in'" in err
    if flags:
        assert json.loads(out)["valid"] is False
        assert "needs the output of 'in'" in json.loads(out)["reason"]


def test_of_several_results_json_gives_the_fastest_or_the_one_named(cli):
    cli("solve", "fork.csv", "--heuristic", "occ,heft", "-o", "p.json")
    check = ("check", "fork.csv", "p.json", "--json")
    assert json.loads(cli(*check)[1])["method"] == "heft"
    assert json.loads(cli(*check, "--method", "occ")[1])["method"] == "occ"
    assert cli(*check, "--method", "media")[0] == 2
