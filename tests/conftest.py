import os
import signal
from pathlib import Path

import pytest

from partopt.cli.main import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference cases and third-party data, which is not part of the project."""
    if not (SHARED / "cases").is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run a command in process, and return its exit status, standard output and standard error."""

    def run(*words):
        status = main([str(word) for word in words])
        return (status, *capsys.readouterr())

    return run
