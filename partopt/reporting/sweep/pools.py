"""Where cells run: in local processes, or on a Dask cluster."""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import cloudpickle

from partopt.problem.errors import InputError, require_extra

# Ctrl-C reaches the whole process group, but it is for the parent to answer.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "from partopt.reporting.sweep.worker import serve; serve()"
)
_CONNECT_S = 10


class WorkerError(RuntimeError):
    """A call failed, or the process that ran it died."""


class Pool(Protocol):
    """Workers that take calls."""

    @property
    def size(self) -> int:
        """The number of calls that run at once."""

    def share(self, data: bytes) -> Any:
        """Return what to pass in place of an argument that many calls have in common."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        """Queue a call."""

    def close(self) -> None:
        """Abandon every call."""


class LocalPool:
    """Processes that start when first needed. One that dies fails its own call and is replaced.

    The pools of the standard library fail every call when a worker dies, and their workers
    outlive a parent that is killed.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def share(self, data: bytes) -> bytes:
        """Return the data: a pipe is fast enough."""
        return data

    def submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        """Queue a call."""
        return self._threads.submit(self._call, function, arguments)

    def close(self) -> None:
        """Abandon every call, and end every process."""
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            _bury(worker)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        call = cloudpickle.dumps((function, arguments))
        worker = self._worker()
        assert worker.stdin is not None and worker.stdout is not None
        try:
            worker.stdin.write(pickle.dumps(call))
            worker.stdin.flush()
            value, failure = pickle.load(worker.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise WorkerError(f"its process died with status {_bury(worker)}.") from None
        if failure is not None:
            raise WorkerError(failure)
        return value

    def _worker(self) -> "subprocess.Popen[bytes]":
        """Return the process that belongs to this thread."""
        with self._lock:
            if self._closed:
                raise WorkerError("the pool is closed.")
            worker = self._workers.get(threading.get_ident())
            if worker is None or worker.poll() is not None:
                worker = self._workers[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-c", _START],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                )
            return worker


class DaskPool:
    """The workers of a Dask scheduler, which runs a lost worker's calls again elsewhere."""

    def __init__(self, address: str) -> None:
        require_extra("dask", "distributed")
        distributed = importlib.import_module("distributed")
        self._address = address
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: no Dask scheduler there: {error}") from None

    @property
    def size(self) -> int:
        """The threads of all workers."""
        with self._connected():
            return max(1, int(sum(self._client.nthreads().values())))

    def share(self, data: bytes) -> Any:
        """Return a future of the data. Unlike scattered data, it survives its worker."""
        with self._connected():
            return self._client.submit(bytes, data)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Queue a call."""
        with self._connected():
            return self._client.submit(function, *arguments, pure=False)

    def close(self) -> None:
        """Disconnect, which has the scheduler drop this client's calls."""
        self._client.close()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(
                f"--scheduler {self._address}: the connection was lost."
                " The finished cells are saved, and the same command resumes."
            ) from None


def _bury(worker: "subprocess.Popen[bytes]") -> int:
    """End a process, close its pipes, and return its exit status."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        worker.wait(1)  # A pipe closes just before the status is known.
    worker.kill()
    with contextlib.suppress(OSError), worker:
        pass
    return worker.wait()
