"""The error that a user can mend, and the wording that its messages share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any
from unicodedata import normalize


class InputError(ValueError):
    """A mistake in a file or setting. The message says what, where, and what to do next."""


class Unreachable(InputError):
    """A download failed. The command adds how to run without it."""


def listed(setting: object) -> list[Any]:
    """A setting that may be absent, one value or several, as a list."""
    return [] if setting is None else list(setting) if isinstance(setting, list | tuple) else [setting]


def some(names: Iterable[object], most: int = 8) -> str:
    """List names for a message, as in "a, b, c and 12 more"."""
    words = [" ".join(str(name).split())[:60] for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def pick(wanted: object, names: Collection[str], what: str) -> str:
    """Return the one of `names` that the user means, whatever its letter case or spacing.

    A number matches any spelling of it, and None matches `null`, since settings are parsed before they arrive.
    """
    if str(wanted) in names:
        return str(wanted)
    matches = [name for name in names if folded(name) == folded(wanted)]
    matches = matches or [name for name in names if _same_value(wanted, name)]
    if len(matches) == 1:
        return matches[0]
    near = matches or get_close_matches(str(wanted), list(names), n=1)
    hint = f" Did you mean '{near[0]}'?" if near else ""
    raise InputError(f"There is no {what} '{wanted}'.{hint} Choose from: {some(names, 40) or '(none)'}.")


def _same_value(wanted: object, name: str) -> bool:
    if wanted is None:
        return folded(name) == "null"
    try:
        return float(str(wanted).replace(",", ".")) == float(name)
    except ValueError:
        return False


def folded(name: object) -> str:
    """A name without its letter case, spaces and underscores, however its accents are encoded."""
    return "".join(normalize("NFKC", str(name)).replace("_", " ").casefold().split())


def require_count(name: str, value: object, least: int = 1, most: int = 10_000_000) -> None:
    """Stop unless the setting `name` is a whole number in range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
