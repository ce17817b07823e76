import importlib.util
import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if not all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime")):
    collect_ignore = ["test_profile.py", "test_shards.py", "test_split.py", "test_exports.py"]
