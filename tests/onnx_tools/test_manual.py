"""The tutorial and the ONNX page work as they are written."""

import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.filterwarnings("ignore")
def test_examples(tmp_path, monkeypatch, cli):
    for package in ("onnx", "onnxruntime", "torchvision"):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    text = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("tutorial.md", "onnx.md"))
    printed, names = "", {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.S):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            status, out, error = cli(*shlex.split(line)[1:])
            assert status == 0, error
            printed += out
    assert "Verified" in printed
    assert names["manifest"]["verified"][0]["error"] < 1e-4
