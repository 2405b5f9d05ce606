"""From text cells to numbers, in the way that one file spells them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cage_torch.errors import InputError

_MISSING = pa.array(
    [spelling for word in ("", "NA", "N/A", "NaN", "Null", "None", "#N/A", "<NA>", "n.a.", "-", "--", ".", "?")
     for spelling in {word, word.lower(), word.upper()}]
)  # fmt: skip
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_ANY_SPELLING = r"(?i)^[+−-]?([.,]?\d[\d.,]*(e[+-]?\d+)?|inf|infinity)$"
# Digits grouped in threes, by the other mark than the decimal one.
_GROUPED = {".": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", ",": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def kinds(cells: pa.Array) -> np.ndarray:
    """1 for what looks like a number, −1 for other text, and 0 for a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    present = ~pc.is_in(cells, _MISSING).to_numpy(zero_copy_only=False)
    return np.where(_matches(cells, _ANY_SPELLING), 1, -1) * present


@dataclass
class Numbers:
    """Parses one file's cells. Unless it is given, the first comma in them settles the decimal mark."""

    path: Path
    decimal: str | None = None

    def __call__(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Return float32 values with NaN for what is missing, and the positions of stray text."""
        if self.decimal != ",":
            try:
                return _floats(_with_nulls(cells)), np.empty(0, np.int64)
            except pa.ArrowInvalid:
                pass
        cells = _with_nulls(pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-"))
        self.decimal = self.decimal or self._decimal_mark(cells)
        if self.decimal is not None:
            grouping = "," if self.decimal == "." else "."
            if pc.any(pc.match_substring(cells, grouping)).as_py():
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
        if len(with_comma) == len(numeric):
            return ","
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
            "Say which mark is the decimal one with data.decimal=point or data.decimal=comma."
        )


def _with_nulls(cells: pa.Array) -> pa.Array:
    missing = pc.is_in(cells, _MISSING)
    return pc.if_else(missing, None, cells) if missing.true_count else cells


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float32()).to_numpy(zero_copy_only=False)
