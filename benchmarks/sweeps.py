"""The four published heuristics over `fixed`, `bandwidth` and `servers`, on one and two workers.

Each run is the whole command, into an empty folder, with its plans, tables and figures.
"""

import argparse
import subprocess
import sys
import tempfile
import time

from partopt.reporting.markdown import table

STUDIES = ("fixed", "bandwidth", "servers")
METHODS = ("occ", "dina", "media", "hpa")
MOST_S = 60
LEAST_SPEEDUP = 1.7


def timed(folder: str, workers: int, models: list[str]) -> tuple[float, str]:
    """Return the wall time of the sweep, and its last line, which counts the cells."""
    command = [sys.executable, "-m", "partopt", "sweep", *STUDIES, "-o", folder]
    command += ["--workers", str(workers), "--methods", *METHODS]
    command += ["--models", *models] if models else []
    started = time.perf_counter()
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - started, done.stdout.splitlines()[-1]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: the studies' seven bundled models")
    models = parser.parse_args().models
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        one_s, one = timed(first, 1, models)
        two_s, two = timed(second, 2, models)
        again_s, again = timed(second, 2, models)
    target = f"under {MOST_S} s; at least {LEAST_SPEEDUP} times one worker"
    rows = [
        ["one worker", one, "", f"{one_s:.1f}", "1.00"],
        ["two workers", two, target, f"{two_s:.1f}", f"{one_s / two_s:.2f}"],
        ["two workers, resumed", again, "", f"{again_s:.1f}", ""],
    ]
    print(table(["run", "cells", "target", "wall time (s)", "speed-up"], rows, text_columns=3))


if __name__ == "__main__":
    main()
