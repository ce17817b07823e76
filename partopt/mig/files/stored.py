"""JSON files that carry a format version."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from partopt.datasets.files import PathLike, blaming, read_text
from partopt.problem.errors import InputError

FORMAT = 1


@contextlib.contextmanager
def reading(path: PathLike, kind: str) -> Iterator[Any]:
    """Yield a file's JSON, and turn any surprise in its shape into an input error."""
    text = read_text(path)
    with blaming(path):
        try:
            data = json.loads(text)
            if (version := data.get("format", FORMAT)) != FORMAT:
                raise InputError(
                    f"format {version!r} is not this version's {FORMAT}; upgrade partopt."
                )
            yield data
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"not a {kind}: it has no {error}.") from None
        except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"not a {kind}: {str(error)[:200]}.") from None


def to_json(data: object) -> str:
    return json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
