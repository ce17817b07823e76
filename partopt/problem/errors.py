"""The errors that a user can cause, and the checks that raise them."""

import difflib
import importlib.util
import math
import numbers
import reprlib
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

LARGEST_NUMBER = 1e18  # Products of a few such numbers still fit a float.
SMALLEST_RATE = 1e-9
_NEIGHBOURS = 250


class InputError(ValueError):
    """Bad input. The message names the culprit and the way out."""

    def __str__(self) -> str:
        text = super().__str__()  # It may quote a name that swallowed half a file.
        return text if len(text) <= 900 else f"{text[:600]} ... {text[-295:]}"


class InvalidPlanError(ValueError):
    """A plan that cannot run. The message says why."""


def nearest_name(name: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    """Return the choice that is most like `name`, whatever its letter case, if any is close."""
    known = {choice.casefold(): choice for choice in choices}
    text, likely = name.casefold(), list(known)
    if len(likely) > 4 * _NEIGHBOURS:
        # Comparing with every layer is slow. A typo leaves the start or the end of a name alone.
        by_end = _neighbours(text[::-1], (key[::-1] for key in known))
        likely = [*_neighbours(text, known), *(key[::-1] for key in by_end)]
    nearest = difflib.get_close_matches(text[:200], likely, n=1, cutoff=cutoff)
    return known[nearest[0]] if nearest else None


def _neighbours(text: str, keys: Iterable[str]) -> list[str]:
    ordered = sorted(keys)
    place = bisect_left(ordered, text)
    return ordered[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `choices`, suggesting the nearest."""
    known = list(dict.fromkeys(choices))
    nearest = nearest_name(str(name), known)
    message = f"unknown {kind} {str(name)[:100]!r}"
    message += "." if nearest is None else f"; did you mean {nearest!r}?"
    if 0 < len(known) <= 12 and all(len(choice) <= 40 and choice.isprintable() for choice in known):
        message += f" Use one of: {', '.join(known)}."
    return InputError(message)


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on without the modules of an optional extra, and say how to install it."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"this needs {module}, from partopt's {extra} extra;"
                f" install it with: pip install 'partopt[{extra}]'"
            )


def use_plain_numbers(record: Any) -> None:
    """Turn NumPy's numbers in a new frozen dataclass into Python's, which any file can store."""
    for name, value in vars(record).items():
        if type(value) not in (int, float, bool) and isinstance(value, numbers.Real):
            plain = int(value) if isinstance(value, numbers.Integral) else float(value)
            object.__setattr__(record, name, plain)


def check_number(
    name: str, value: object, least: float = 0.0, most: float = LARGEST_NUMBER
) -> None:
    """Refuse `value` unless it is a number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        kind = "the text " if isinstance(value, str) else ""
        raise InputError(f"{name} must be a number, not {kind}{reprlib.repr(value)}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value}.")
    if value < least:
        need = "positive" if least == SMALLEST_RATE and value <= 0 else f"at least {least:g}"
        raise InputError(f"{name} must be {need}, not {_shown(value)}.")
    if value > most:
        raise InputError(f"{name} must be at most {most:g}, not {_shown(value)}.")


def _shown(value: object) -> str:
    """Python refuses to print an integer of thousands of digits."""
    huge = isinstance(value, int) and abs(value) > 10**30
    return "a number of over 30 digits" if huge else reprlib.repr(value)


def check_positive(name: str, value: object) -> None:
    """Refuse `value` unless it is a number that can be divided by."""
    check_number(name, value, SMALLEST_RATE)


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse `value` unless it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        need = f"a whole number from {least} to {most:,}"
        raise InputError(f"{name} must be {need}, not {_shown(value)}.")
