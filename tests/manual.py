"""Running the examples of a page of the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def read(*pages):
    return "".join((ROOT / page).read_text(encoding="utf-8") for page in pages)


def run_examples(text, cli):
    """Run the blocks in order, in the current folder. Return what the commands printed, and the
    names that the programs made.

    A block that follows "`NAME.EXT`:" is also saved under that name. Exact solves are cut short.
    """
    printed, names = "", {}
    blocks = re.findall(r"(?:`(\w+\.\w+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL)
    assert blocks
    for file, language, code in blocks:
        if file:
            Path(file).write_text(code, encoding="utf-8")
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            assert program == "partopt"
            hurry = ["--time-limit", 0.2] if words[0] in ("solve", "gap", "size", "sweep") else []
            status, out, error = cli(*words, *hurry)
            assert status == 0, f"{line}\n{error}"
            printed += out
    return printed, names
