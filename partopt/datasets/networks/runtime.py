"""Running a model in ONNX Runtime, node for node as it is written."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from partopt.problem.errors import InputError

Values = dict[str, Any]
"""Arrays, or lists of them, by tensor name."""


class Session:
    """A loaded model. Whatever ONNX Runtime refuses is an `InputError`.

    Graph optimisations are off, since a fused node would belong to no one layer. A session that
    is not `timed` saves memory at the cost of speed. A `trace` is where to log each node's times.
    """

    def __init__(
        self, model: Path | bytes, threads: int = 1, timed: bool = False, trace: Path | None = None
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        if not timed:
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False
            options.add_session_config_entry("session.disable_prepacking", "1")
        if trace is not None:
            options.enable_profiling, options.profile_file_prefix = True, str(trace)
        with _refusing("load it"):
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._outputs = [entry.name for entry in self._session.get_outputs()]

    def run(self, values: Mapping[str, Any]) -> Values:
        """Return every output, given at least the model's inputs."""
        feed = {name: values[name] for name in self._inputs}
        with _refusing("run it on these inputs (see --shape and --inputs)"):
            return dict(zip(self._outputs, self._session.run(None, feed), strict=True))

    def end_trace(self) -> Path:
        """Stop logging times, and return the log."""
        return Path(self._session.end_profiling())


def runtime_version() -> str:
    """Return the name and release of the runtime."""
    return f"ONNX Runtime {onnxruntime.__version__}"


@contextlib.contextmanager
def _refusing(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its errors share no narrower base.
        # The cause comes last, after error codes, paths and C++ signatures.
        line = str(error).strip().splitlines() or [type(error).__name__]
        cause = re.split(
            r"\d+ : [A-Z_]+ : |\.onnx failed:|\.(?:cc|h):\d+ .*?\)(?: const)? ", line[0]
        )
        raise InputError(f"ONNX Runtime cannot {action}: {cause[-1].strip()[-300:]}") from None
