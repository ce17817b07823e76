import importlib.util

if not all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime")):
    collect_ignore = [
        f"test_{name}.py" for name in ("commands", "exports", "profile", "shards", "split")
    ]
