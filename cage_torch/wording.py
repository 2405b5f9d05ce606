"""Small parts of sentences and tables, for every room that speaks to the user."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd


class Listing(NamedTuple):
    """A table for the report, with every cell already text."""

    title: str
    reading: str  # how to read it
    rows: pd.DataFrame


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{count:,} {noun}{ending}"


def series(words: Sequence[object]) -> str:
    """As in "a, b and c"."""
    *first, last = map(str, words)
    return f"{', '.join(first)} and {last}" if first else last
