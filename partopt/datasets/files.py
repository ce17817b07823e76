"""Reading and writing users' files without losing anything."""

import contextlib
import os
import secrets
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from partopt.problem.errors import InputError
from partopt.problem.graph import MB

MAX_FILE_MB = 256
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the culprit, such as a file, in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from None


def read_text(path: PathLike) -> str:
    """Return the text of a file in UTF-8, UTF-16, GBK or Windows-1252."""
    try:
        with Path(path).open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_FILE_MB * MB
            data = b"" if too_large else file.read(MAX_FILE_MB * MB + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if too_large or len(data) > MAX_FILE_MB * MB:
        raise InputError(f"{path}: the file is larger than {MAX_FILE_MB} MB, which is the limit.")
    text = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if text is None:
        raise InputError(f"{path}: this is not a text file; save it as UTF-8 text.")
    return str(text)


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the contents of a TOML file."""
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    target = Path(path)
    try:
        if target.is_dir():
            raise InputError(f"{path} is a folder; name a file to write.")
        if target.exists():
            if any(p is not None and Path(p).exists() and target.samefile(p) for p in inputs):
                raise InputError(f"{path} is an input of this command; choose another output.")
            if not target.is_file() or not os.access(target, os.W_OK):
                raise InputError(f"{path} cannot be replaced; choose another output.")
        probe = _draft(target.resolve())
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if all goes well."""
    target = Path(path).resolve()
    draft = _draft(target)
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_atomic(path: PathLike, content: str | bytes) -> None:
    """Replace a file in one step. Text is written as UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def _draft(target: Path) -> Path:
    return target.with_name(f".partopt-{secrets.token_hex(6)}{target.suffix}")
