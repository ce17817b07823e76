"""A local worker process. It answers calls from its parent, and lives no longer than it."""

import os
import pickle
import queue
import sys
import threading
from typing import BinaryIO


def serve() -> None:
    """Answer each pickled call on standard input with a pickled outcome on standard output."""
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a heuristic prints must not be taken for an answer.
    threading.Thread(target=_listen, args=(inbox, calls), daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(calls.get())
            answer = pickle.dumps((function(*arguments), None))
        except Exception as error:
            answer = pickle.dumps((None, f"{type(error).__name__}: {error}"))
        try:
            sys.stdout.flush()
            outbox.write(answer)
            outbox.flush()
        except OSError:
            os._exit(0)


def _listen(inbox: BinaryIO, calls: "queue.SimpleQueue[bytes]") -> None:
    """Pass calls on. The pipe closes however the parent ends, `kill -9` included."""
    try:
        while True:
            calls.put(pickle.load(inbox))
    finally:
        os._exit(0)
