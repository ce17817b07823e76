import pytest

# Two branches of 100 ms between two free layers. Nothing has a size, so a message costs its RTT.
FORK = """name,work_ms,output_bytes,dependencies
in,0,0,
left,100,0,in
right,100,0,in
out,0,0,left;right
"""
MINE = '''
from partopt import Partition, Plan


def together(problem, server=0):
    print("chatter")
    return Plan((Partition(tuple(problem.graph.position), server),))


def broken(problem):
    return 1 / 0


def forgetful(problem):
    return None


def fatal(problem):
    import os

    if len(problem.cluster) == 2:
        os._exit(3)
    return together(problem)


def gated(problem):
    """Note the process, and on three servers wait until a file named `go` appears."""
    import os, pathlib, time

    here = pathlib.Path(__file__).parent
    if len(problem.cluster) == 3:
        (here / f"waiting-{os.getpid()}").touch()
        while not (here / "go").exists():
            time.sleep(0.02)
    return together(problem)


def impatient(problem):
    raise KeyboardInterrupt
'''


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a folder with a model, `fork.csv`, and a user's heuristics, `mine.py`.

    Under `no-swap` on one server the model takes 200 ms. On two, one branch pays for one message
    of 5 ms: either `in` and `out` stand by different branches, or both by one. The optimum is 105.
    """
    (tmp_path / "fork.csv").write_text(FORK)
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    return tmp_path
