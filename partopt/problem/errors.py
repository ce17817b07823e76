"""The errors that a user can cause, and the checks that raise them."""

import difflib
import math
from collections.abc import Iterable

LARGEST_NUMBER = 1e18  # Products of a few such numbers still fit a float.
SMALLEST_RATE = 1e-9


class InputError(ValueError):
    """Bad input. The message names the culprit and the way out."""


class InvalidPlanError(ValueError):
    """A plan that cannot run. The message says why."""


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `choices`, suggesting the nearest."""
    known = {choice.casefold(): choice for choice in choices}
    text = str(name)[:100]
    nearest = difflib.get_close_matches(text.casefold(), known, n=1, cutoff=0.5)
    message = f"unknown {kind} {text!r}"
    message += f"; did you mean {known[nearest[0]]!r}?" if nearest else "."
    if 0 < len(known) <= 12:
        message += f" Use one of: {', '.join(known.values())}."
    return InputError(message)


def check_number(
    name: str, value: object, least: float = 0.0, most: float = LARGEST_NUMBER
) -> None:
    """Refuse `value` unless it is a number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{name} must be a number, not {str(value)[:40]!r}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value}.")
    if value < least:
        need = "positive" if least == SMALLEST_RATE and value <= 0 else f"at least {least:g}"
        raise InputError(f"{name} must be {need}, not {value}.")
    if value > most:
        raise InputError(f"{name} must be at most {most:g}, not {value}.")


def check_positive(name: str, value: object) -> None:
    """Refuse `value` unless it is a number that can be divided by."""
    check_number(name, value, SMALLEST_RATE)


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse `value` unless it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
