import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from partopt.mig import read_latencies, read_predictions
from partopt.mig.files.trace import read_trace
from partopt.problem.errors import InputError

HEADER = "model,gpu,profile,batch,latency_ms,status\n"
TABLE = HEADER + "a|b,A30,1g.6gb,1,10,ok\n<c>,A30,1g.6gb,1,,oom\n<c>,A30,2g.12gb,1,2.5,ok\n"
PLAN = ("mig", "plan", "t.csv", "--slo", 50, "--mix", "1=1")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)


def test_plan_prints_json_and_writes_its_files(cli):
    """<c> needs a 2g, which leaves two 1g of 100 queries a second."""
    status, out, _ = cli(*PLAN, "--gpus", 1, "--json", "--mig-parted", "m.yaml")
    result = json.loads(out)
    assert (status, result["status"], result["rate_qps"]) == (0, "optimal", pytest.approx(200))
    assert result["gpus"][0][0] == {"profile": "2g.12gb", "start": 0, "model": "<c>"}
    device = {"devices": [0], "mig-enabled": True, "mig-devices": {"1g.6gb": 2, "2g.12gb": 1}}
    config = pytest.importorskip("yaml").safe_load(Path("m.yaml").read_text())
    assert config == {"version": "v1", "mig-configs": {"partopt-node-0": [device]}}


def test_the_report_keeps_names_as_text(cli):
    assert cli(*PLAN, "--gpus", 1, "--report", "r.md")[0] == 0
    report = Path("r.md").read_text()
    assert "| a\\|b |" in report
    assert "<c>" not in report
    assert "| equal | feasible | 1 |" not in report
    assert Path("r-layouts.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "--gpus"),
        (("--gpus", 0), "--gpus"),
        (("--gpus", 1, "--models", "a|c"), "did you mean"),
        (("--gpus", 1, "--slo", 5), "'a|b' cannot serve batch 1"),
        (("--gpus", 1, "--mix", "3=1"), "batch 3"),
        (("--gpus", 1, "--gpu", "H100"), "no rows"),
        (("--gpus", 1, "-o", "t.csv"), "is an input"),
        (("--rate", 1e12), "1,024 GPUs"),
        (("--from", "t.csv"), "not a plan"),
    ],
)
def test_bad_input_is_refused(cli, words, message):
    status, out, err = cli(*PLAN, *words)
    assert (status, out) == (2, "")
    assert message in err
    assert Path("t.csv").read_text() == TABLE


def test_a_newer_plan_file_is_named_as_such(cli):
    Path("p.json").write_text('{"format": 2}')
    assert "upgrade partopt" in cli("mig", "simulate", "p.json")[2]


def test_a_spreadsheets_table_reads_the_same():
    saved = "Latencies\r\n\r\n" + TABLE.replace(",", ";").replace("2.5", "2,5") + "Total;;;;12,5;\n"
    Path("s.csv").write_text(saved, encoding="utf-16")
    assert read_latencies("s.csv") == read_latencies("t.csv")


def test_traces_are_sorted_and_ambiguous_dates_refused():
    Path("a.csv").write_text(
        "TIMESTAMP,batch\n2023-11-16 18:17:04.5000000,4\n2023-11-16 18:17:03,1\n"
    )
    times, batches = read_trace("a.csv")
    assert (times.tolist(), batches.tolist()) == ([0, 1500], [1, 4])
    Path("a.csv").write_text("timestamp\n01/02/2023 18:17\n")
    with pytest.raises(InputError, match="row 2"):
        read_trace("a.csv")


def test_bundled_tables_cover_one_pool_and_attacks_fool_their_targets():
    predictions = read_predictions()
    assert predictions.models == read_latencies().models
    assert "estimate" in read_latencies().source
    accuracy = (predictions.answers == predictions.labels).mean(2)
    for row, model in zip(accuracy, predictions.models, strict=True):
        assert row[0] > 0.7
        assert row[predictions.attacks.index((model,))] < 0.2


def test_the_manuals_examples_run(cli):
    pytest.importorskip("gymnasium")
    manual = (Path(__file__).parents[2] / "docs/mig.md").read_text()
    for line in re.search(r"```sh\n(.*?)```", manual, re.S)[1].splitlines():
        quick = ["--steps", 1000] if " train " in line else []
        assert cli(*shlex.split(line)[1:], *quick)[0] == 0, line
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], {})


def test_a_small_study(cli):
    pytest.importorskip("gymnasium")
    words = ("--models", "resnet18,mobilenetv2", "--gpus", 1, "--slo", 100, "--effort", 0.01)
    assert cli("mig", "study", *words, "-o", "s.md")[0] == 0
    assert Path("s.md").read_text().count("\n## ") == 3


def test_attack_and_profile_on_a_tiny_network(cli):
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    from PIL import Image

    from partopt.mig.measure.attack import load_image, mi_fgsm
    from partopt.mig.measure.latency import identify
    from partopt.mig.measure.networks import load_classifier

    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), "net", safe_serialization=True)
    pixels = np.random.default_rng(0).integers(256, size=(40, 50, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("x.png")
    Path("labels.csv").write_text("file,label\nx.png,1\nx.png,2\n")
    assert (
        cli("mig", "attack", "labels.csv", "--models", "a=net,b=net", "--steps", 1, "-o", "p.csv")[
            0
        ]
        == 0
    )
    assert read_predictions("p.csv").attacks == ((), ("a",), ("b",), ("a", "b"))

    network = load_classifier("net").place(torch.device("cpu"), "float32")
    clean = load_image(Path("x.png"))[None]
    change = mi_fgsm([network], clean, torch.tensor([1]), 8 / 255, 2) - clean
    assert float(change.abs().max()) == pytest.approx(8 / 255, abs=1e-6)

    profile = ("mig", "profile", "--models", "a=net", "--batches", "1,2", "-o", "l.csv")
    assert cli(*profile, "--device", "cpu")[0] == 2
    assert (
        cli(*profile, "--device", "cpu", "--gpu", "A30", "--profile", "1g.6gb", "--repeats", 1)[0]
        == 0
    )
    assert read_latencies("l.csv").source == "measured on cpu, float32"
    assert cli(*profile, "--estimate")[0] == 0
    assert len(read_latencies("l.csv").cells_ms["a"]) == 5
    assert identify("NVIDIA A100-SXM4-80GB MIG 3g.40gb", None, None)[1].slices == 3
