"""Markdown in which users' text stays text."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from urllib.parse import quote

_SPECIAL = re.compile(r"[\\`*\[\]|$~#!@]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " ", "\r": " "})


def escape(text: object) -> str:
    """Return text that renders as itself in a paragraph, a heading or a table cell."""
    return _SPECIAL.sub(r"\\\g<0>", str(text).translate(_ENTITIES))


def url(path: PurePath | str) -> str:
    """Return a relative path as the target of a link, whatever the encoding of its name."""
    return quote(os.fsencode(PurePath(path).as_posix()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """Return a table with every cell escaped. Columns after the text columns align right."""
    rule = ["---" if index < text_columns else "---:" for index in range(len(header))]
    lines = [map(escape, header), rule, *(map(escape, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def code_block(code: str, language: str = "sh") -> str:
    """Return a fenced block that no run of backticks in `code` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
