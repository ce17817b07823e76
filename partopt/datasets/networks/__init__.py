"""ONNX networks: measuring their layers, and cutting them into runnable pieces.

The modules of this package need the `onnx` extra; importing it without says what to install.
"""

import os

from partopt.problem.errors import require_extra

require_extra("onnx", "onnx", "onnxruntime")

# ONNX Runtime reports to its makers unless told otherwise before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
