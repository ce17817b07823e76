"""Running HiGHS in a process of its own.

HiGHS hears no interrupt in its presolve, root LP or sub-MIPs; a process can be stopped at once.
"""

import contextlib
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

from partopt.formulations.incumbent import Incumbent

_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]


def run_highs(task: dict[str, Any], incumbent: Incumbent) -> Generator[tuple[str, Any], None, None]:
    """Yield each `solution` and `bound`, then `end` with the status, unless `incumbent` is done."""
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as log,
        contextlib.suppress(BrokenPipeError),
        # Its own session keeps the terminal's Ctrl-C from it; the incumbent stops it instead.
        subprocess.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
        ) as worker,
        incumbent.braking(worker.kill),
    ):
        assert worker.stdin is not None and worker.stdout is not None
        try:
            pickle.dump(task, worker.stdin)
            worker.stdin.flush()
            kind = ""
            while kind != "end" and not incumbent.done:
                kind, content = pickle.load(worker.stdout)
                yield kind, content
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            if not incumbent.done:
                log.seek(0)
                cause = log.read().decode(errors="replace")[-500:]
                raise RuntimeError(f"HiGHS ended with status {worker.wait()}. {cause}") from None
        finally:
            worker.kill()
