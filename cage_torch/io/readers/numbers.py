"""From text cells to numbers, in the way that one file spells them."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cage_torch.cohort import vocabulary
from cage_torch.errors import InputError
from cage_torch.naming import option

# A gene that qPCR did not detect counts as having crossed the threshold in the last cycle of a standard run.
LAST_CYCLE = 40
_MISSING = pa.array(sorted(vocabulary.MISSING | vocabulary.MISSING_UNLESS_A_CLASS))
# Files with nothing but numbers and these are read in one step.
_USUALLY_MISSING = pa.array(["", "NA", "NaN", "nan", "null", "NULL", "N/A", "#N/A"])
# A measurement that failed: neither a value, nor a sign that its row or column holds words.
_FAILED = r"(?i)^(#\S+[!?]|#GETTING_DATA|Err:\d+|n\.?d\.?|[<>]? ?(lo[dq]|lloq|bdl|bql))$"
_SPACERS = " '\u2019\xa0\u202f\u2009"
_SPACED = rf"^[+-]?[1-9]\d{{0,2}}([{_SPACERS}]\d{{3}})+([.,]\d*)?$"
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_ANY_SPELLING = r"(?i)^[+−-]?([.,]?\d[\d.,]*(e[+-]?\d+)?|inf|infinity)$"
# Digits grouped in threes, by the other mark than the decimal one.
_GROUPED = {".": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", ",": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _is_missing(cells: pa.Array) -> pa.Array:
    return pc.is_in(pc.replace_substring(pc.ascii_lower(cells), " ", ""), _MISSING)


def kinds(cells: pa.Array | list[str]) -> np.ndarray:
    """1 for what looks like a number, 0 for a missing or failed measurement, and −1 for other text."""
    cells = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
    kind = np.ones(len(cells), np.int8)
    others = ~_matches(cells, _ANY_SPELLING)
    rest = cells.filter(others)
    absent = _is_missing(rest).to_numpy(zero_copy_only=False) | _matches(rest, _FAILED)
    absent |= _matches(rest, vocabulary.NOT_DETECTED)
    kind[others] = np.where(absent, 0, np.where(_matches(rest, _SPACED), 1, -1))
    return kind


class Parsed(NamedTuple):
    values: np.ndarray  # float32, with NaN for what is missing or stray
    stray: np.ndarray = np.empty(0, np.int64)  # the positions of text that is not a number
    undetected: np.ndarray = np.empty(0, np.int64)  # and of qPCR's non-detects


@dataclass
class Numbers:
    """Parses one file's cells. Unless it is given, the first comma in them settles the decimal mark."""

    path: Path
    decimal: str | None = None

    def __call__(self, cells: pa.Array) -> Parsed:
        if self.decimal != ",":
            try:
                return Parsed(_floats(_with_nulls(cells, pc.is_in(cells, _USUALLY_MISSING))))
            except pa.ArrowInvalid:
                pass
        cells = pc.utf8_trim_whitespace(cells)
        # What does not end in a digit is seldom a number, and only that is worth a closer look.
        undetected = np.zeros(len(cells), bool)
        worded = ~pc.ascii_is_decimal(pc.utf8_slice_codeunits(cells, -1)).to_numpy(zero_copy_only=False)
        if worded.any():
            words = cells.filter(worded)
            undetected[worded] = _matches(words, vocabulary.NOT_DETECTED)
            absent = undetected.copy()
            absent[worded] |= _is_missing(words).to_numpy(zero_copy_only=False)
            cells = _with_nulls(cells, pa.array(absent))
        values, stray = self._respelled(cells)
        if undetected.any():
            values = np.where(undetected, np.float32(LAST_CYCLE), values)
        return Parsed(values, stray, np.flatnonzero(undetected))

    def _respelled(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The values of cells that may have decimal commas or grouped digits, and the positions of stray text."""
        if _has_any(cells, "−" + _SPACERS):
            cells = pc.replace_substring(cells, "−", "-")
            joined = pc.replace_substring_regex(cells, r"[^\d.,+-]", "")
            cells = pc.if_else(pa.array(_matches(cells, _SPACED)), joined, cells)
        self.decimal = self.decimal or self._decimal_mark(cells)
        if self.decimal is not None:
            grouping = "," if self.decimal == "." else "."
            if _has_any(cells, grouping):
                # A grouping mark out of place becomes text, so that it is reported.
                grouped = pa.array(_matches(cells, _GROUPED[self.decimal]))
                cells = pc.if_else(grouped, *(pc.replace_substring(cells, grouping, by) for by in ("", "?")))
            cells = pc.replace_substring(cells, self.decimal, ".")
        try:
            return _floats(cells), np.empty(0, np.int64)
        except pa.ArrowInvalid:
            stray = ~_matches(cells, _PLAIN) & cells.is_valid().to_numpy(zero_copy_only=False)
            return _floats(pc.if_else(pa.array(stray), None, cells)), np.flatnonzero(stray)

    def _decimal_mark(self, cells: pa.Array) -> str | None:
        numeric = cells.filter(_matches(cells, _ANY_SPELLING))
        with_comma = numeric.filter(pc.match_substring(numeric, ","))
        if len(with_comma) == 0:
            return None
        dotted = _matches(numeric, r"^[^,]*\.[^,]*$") & ~_matches(numeric, _GROUPED[","])
        if not _matches(with_comma, _GROUPED["."]).all():
            return "." if dotted.sum() > len(with_comma) else ","
        if dotted.any() or _matches(with_comma, r",.*[,.]").any():
            return "."
        raise self.ambiguous(with_comma[0].as_py())

    def require_clear_points(self, cells: pa.Array) -> None:
        """Among whole numbers below 1,000, "1.234" may well be a European thousand."""
        numeric = cells.filter(_matches(cells, _ANY_SPELLING))
        grouped, small = _matches(numeric, r"^-?[1-9]\d{0,2}(\.\d{3})+$"), _matches(numeric, r"^-?\d{1,3}$")
        if self.decimal is None and grouped.any() and small.mean() > 0.05 and (grouped | small).all():
            raise self.ambiguous(numeric.filter(grouped)[0].as_py())

    def ambiguous(self, cell: str) -> InputError:
        return InputError(
            f"In {self.path}, the mark in '{cell}' could be a decimal mark or could separate thousands. "
            f"Say which mark is the decimal one with {option('data.decimal', 'point')} or "
            f"{option('data.decimal', 'comma')}."
        )


def _has_any(cells: pa.Array, characters: str) -> bool:
    """Searching the array's text as a whole is many times faster than searching each cell."""
    text = bytes(cells.buffers()[2] or b"")
    return any(character.encode() in text for character in characters)


def _with_nulls(cells: pa.Array, missing: pa.Array) -> pa.Array:
    return pc.if_else(missing, None, cells) if missing.true_count else cells


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float32()).to_numpy(zero_copy_only=False)
