"""Reading and writing users' files without losing anything."""

import contextlib
import os
import secrets
import shutil
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from partopt.problem.errors import InputError
from partopt.problem.graph import MB

MAX_FILE_MB = 256
MAX_TOML_VALUES = 2_000_000  # Enough for a link between every two of 1,024 servers.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 gb18030 cp1252"

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the culprit, such as a file, in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from None


def title_of(path: PathLike) -> str:
    """Return a file's name without its ending, as text that any figure or file can hold."""
    return Path(path).stem.encode(errors="surrogateescape").decode(errors="replace")


def read_text(path: PathLike) -> str:
    """Return the text of a file in UTF-8, UTF-16, GBK or Windows-1252."""
    import chardet

    data = _read_bytes(path)
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
    if found["encoding"] is not None:
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode(found["encoding"])
    raise InputError(f"{path}: this is not a text file; save it as UTF-8 text.")


def _read_bytes(path: PathLike) -> bytes:
    pieces: list[bytes] = []
    with _as_input_error(path, "read"), Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        total = 0  # A pipe does not tell its size.
        while max(size, total) <= MAX_FILE_MB * MB:
            if not (piece := file.read(max(size - total, MB))):
                return b"".join(pieces)
            pieces.append(piece)
            total += len(piece)
    raise InputError(f"{path}: the file is larger than {MAX_FILE_MB} MB, which is the limit.")


@contextlib.contextmanager
def _as_input_error(path: PathLike, action: str) -> Iterator[None]:
    if "\0" in os.fspath(path):
        raise InputError(f"{os.fspath(path)!r} is not a file name.")
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be {action}: {error.strerror or error}.") from None


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the contents of a TOML file."""
    text = read_text(path)
    if max(map(text.count, "=,[")) > MAX_TOML_VALUES:
        raise InputError(f"{path}: more than {MAX_TOML_VALUES:,} values, which is the limit.")
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {str(error)[:200]}.") from None
    if not data:
        raise InputError(f"{path}: the file has no settings in it.")
    return data


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    with _as_input_error(path, "written"):
        target = _target(path)
        sources = (other for other in inputs if other is not None and Path(other).exists())
        if target.exists() and any(map(target.samefile, sources)):
            raise InputError(f"{path} is an input of this command; choose another output.")
        probe = _draft(target)
        probe.touch()
        probe.unlink()


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if all goes well."""
    with _as_input_error(path, "written"):
        target = _target(path)
        draft = _draft(target)
        try:
            yield draft
            with draft.open("rb+") as file:  # Or a power cut could leave an empty file in place.
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def write_atomic(path: PathLike, content: str | bytes) -> None:
    """Replace a file in one step. Text is written as UTF-8."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with replacing(path) as draft:
        draft.write_bytes(data)


def _target(path: PathLike) -> Path:
    """Return the file that writing to `path` replaces: a link stays, and its file changes."""
    if Path(path).is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{path} is a folder; name a file to write.")
    if Path(path).exists() and not (Path(path).is_file() and os.access(path, os.W_OK)):
        raise InputError(f"{path} cannot be replaced; choose another output.")
    return Path(os.path.realpath(path))


def _draft(target: Path) -> Path:
    return target.with_name(f".partopt-{secrets.token_hex(6)}{target.suffix}")
