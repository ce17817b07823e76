"""ONNX networks: measuring their layers, and cutting them into runnable pieces.

The modules of this package need the `onnx` extra; importing it without says what to install.
"""

import importlib.util
import os

from partopt.problem.errors import InputError

if not all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime")):
    raise InputError(
        "ONNX files need partopt's onnx extra; install it with: pip install onnx onnxruntime"
    )

# ONNX Runtime reports to its makers unless told otherwise before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
