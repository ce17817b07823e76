import contextlib
import csv
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from partopt.reporting.sweep import run, study_report

SWEEP = ("sweep", "study.toml", "-o", "out", "--workers", "1")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def write_study(folder, methods, servers=(1, 2)):
    (folder / "study.toml").write_text(
        f'models = ["fork.csv"]\nmethods = {json.dumps(methods)}\ntime_limit_s = 30\n'
        f'[settings]\ncosts = "no-swap"\n[vary]\nservers = {list(servers)}\n'
    )


def table(folder, name="study"):
    with (folder / "out" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return {(row["servers"], row["method"]): row for row in csv.DictReader(file)}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def waiting_worker(folder):
    return int(wait_for(lambda: next(folder.glob("waiting-*"), None)).name.split("-")[1])


def has_ended(pid):
    psutil = pytest.importorskip("psutil")
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@contextlib.contextmanager
def started(*words):
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing takes most of the time of a small sweep."""
    monkeypatch.setattr(run, "write_study", lambda *args: study_report.write_study(*args)[:0])


def test_a_study_writes_its_table_plans_figures_and_findings(cli, folder):
    write_study(folder, ["occ", "mine.py:together", "exact"])
    assert cli(*SWEEP)[0] == 0
    rows = table(folder)
    assert len(rows) == 6
    assert float(rows["2", "auto"]["latency_ms"]) == pytest.approx(105)
    assert float(rows["2", "together"]["gap_high"]) == pytest.approx(95 / 105)
    assert float(rows["1", "occ"]["gap_high"]) == 0
    assert "Valid: 105.00 ms" in cli("check", "fork.csv", f"out/{rows['2', 'auto']['plan']}")[1]
    opening = (folder / "out/study.md").read_text().split("![")[0]
    assert "The optimum is proven for all 2 problems." in opening
    assert "From 1 server to 2 servers, the best plan's latency changes by -47.5%." in opening
    figures = {path.name for path in (folder / "out/figures").iterdir()}
    assert figures == {f"study-{a}.{b}" for a in ("latency", "gaps") for b in ("png", "pdf")}


@pytest.mark.usefixtures("no_charts")
def test_a_cell_is_reused_only_while_nothing_that_it_depends_on_changes(cli, folder):
    def counts(*words):
        return cli(*SWEEP, *words)[1].splitlines()[-1]

    (folder / "knob.py").write_text("SERVER = 0\n")
    (folder / "mine.py").write_text("import knob\n" + (folder / "mine.py").read_text())
    write_study(folder, ["occ", "mine.py:together"])
    assert "4 run, 0 reused" in counts()
    assert "0 run, 4 reused" in counts("--rtt", "5")
    assert "4 run, 0 reused" in counts("--rtt", "6")
    (folder / "knob.py").write_text("SERVER = 1\n")
    assert "2 run, 2 reused" in counts()
    (folder / "out" / table(folder)["1", "occ"]["plan"]).write_text('{"format": 1, "met')
    assert "1 run, 3 reused" in counts()
    (folder / "fork.csv").write_text((folder / "fork.csv").read_text().replace("100", "150"))
    assert "4 run, 0 reused" in counts()
    assert float(table(folder)["1", "occ"]["latency_ms"]) == 300


@pytest.mark.usefixtures("no_charts")
def test_built_in_studies_share_cells_and_stay_text(cli, folder):
    (folder / "fork.csv").rename(folder / "=1+1.csv")
    words = ("-o", "out", "--workers", "1", "--models", "=1+1.csv", "--methods", "occ")
    _, out, _ = cli("sweep", "fixed", "bandwidth", "servers", "epc", *words)
    assert "27 cells: 27 run" in out  # 1 + 12 + 8 + 8, less the two that repeat `fixed`.
    rows = table(folder, "servers")
    assert rows["3", "occ"]["speeds"] == "0.11 0.11 0.93"
    assert rows["3", "occ"]["model"] == "'=1+1"
    assert 0 < float(rows["3", "occ"]["lower_bound_ms"]) < float(rows["3", "occ"]["latency_ms"])
    assert "(bandwidth.md)" in (folder / "out/summary.md").read_text()


@pytest.mark.usefixtures("no_charts")
def test_failed_cells_are_reported_and_the_rest_run(cli, folder):
    methods = ["mine.py:fatal", "mine.py:broken", "mine.py:together:server=2", "occ"]
    write_study(folder, methods, servers=(2, 3))
    status, out, err = cli(*SWEEP)
    rows = table(folder)
    assert (status, "4 run, 0 reused, 4 failed" in out, "fatal failed" in err) == (0, True, True)
    assert "died with status 3" in rows["2", "fatal"]["error"]
    assert "ZeroDivisionError" in rows["3", "broken"]["error"]
    assert "the servers are 0 to 1" in rows["2", "together:server=2"]["error"]
    assert rows["3", "fatal"]["status"] == "feasible"
    assert "## Failed cells" in (folder / "out/study.md").read_text()


def test_an_input_is_never_overwritten(cli, folder):
    write_study(folder, ["occ"])
    (folder / "study.toml").rename(folder / "fork.toml")
    status, _, err = cli("sweep", "fork.toml", "-o", ".")
    assert (status, "is an input" in err) == (2, True)


@posix
@pytest.mark.usefixtures("no_charts")
@pytest.mark.parametrize("stop", ["kill -9", "Ctrl-C"])
def test_a_stopped_sweep_leaves_no_process_and_resumes(cli, folder, stop):
    write_study(folder, ["mine.py:gated"], servers=(1, 2, 3, 4))
    with started("partopt", *SWEEP) as process:
        worker = waiting_worker(folder)
        wait_for(lambda: len(list(folder.glob("out/plans/fork-*"))) == 2)
        if stop == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
            out, _ = process.communicate(timeout=60)
            assert (process.returncode, "Traceback" in out) == (130, False)
            assert "the same command resumes" in out
        else:
            process.kill()
        wait_for(lambda: has_ended(worker))
    (folder / "go").touch()
    assert "2 run, 2 reused" in cli(*SWEEP)[1]


@posix
def test_a_dask_cluster_finishes_after_losing_a_worker(folder):
    pytest.importorskip("distributed")
    write_study(folder, ["occ", "mine.py:gated"], servers=(1, 2, 3, 4))
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = ("scheduler", *local, "--port", 0, "--scheduler-file", "scheduler.json")
    with contextlib.ExitStack() as stack:
        stack.enter_context(started("dask", *scheduler))
        file = folder / "scheduler.json"
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = (*local, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
        workers = [stack.enter_context(started("dask", "worker", address, *options)) for _ in "ab"]
        sweep = stack.enter_context(started("partopt", *SWEEP, "--scheduler", address))
        busy = waiting_worker(folder)
        next(worker for worker in workers if worker.pid == busy).kill()
        wait_for(lambda: len(list(folder.glob("waiting-*"))) == 2)
        (folder / "go").touch()
        out, _ = sweep.communicate(timeout=120)
    assert "8 cells: 8 run, 0 reused, 0 failed." in out
    assert float(table(folder)["3", "gated"]["latency_ms"]) == 200
