"""From the columns in which users record follow-up, to times and events."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.errors import InputError, pick, some
from cage_torch.naming import option
from cage_torch.outcomes.columns import read_numbers

TARGET = np.dtype([("event", bool), ("time", float)])
_HAPPENED = (
    "dead|death|died|deceased|expired|events?|failed|failure|relapsed?|recurred|recurrence|progressed|progression"
    "|metastasis"
)
_EVENT = re.compile(rf"({_HAPPENED})+")
_NO_EVENT = re.compile(rf"alive|living|survived|censor(ed)?|none|(no[nt]?|without)({_HAPPENED})|\w+free")
# Yes and no say nothing by themselves, so the column's name must not ask the opposite question.
_ANSWERS = dict.fromkeys(["1", "true", "t", "yes", "y"], True) | dict.fromkeys(["0", "false", "f", "no", "n"], False)
_ASKS_THE_OPPOSITE = re.compile(r"(?<!un)cens(?!us)|cnsr|alive|living|survived|survivor|free$", re.I)
_CODE_AND_WORDS = re.compile(r"(\d+)(?:\.0+)?(?:$|\s*[:=\s-])(.*)")


def stack(event: np.ndarray, time: np.ndarray) -> np.ndarray:
    targets = np.empty(len(time), TARGET)
    targets["event"], targets["time"] = event, time
    return targets


def read_times(column: pd.Series) -> np.ndarray:
    """NaN where missing."""
    times = read_numbers(column, "Give each time of follow-up as a plain number, all in one unit.")
    if (times < 0).any():
        raise InputError(
            f"'{column.name}' has negative times, for {some(column.index[times < 0])}; the least is "
            f"{np.nanmin(times):g}. Correct them, or empty those cells to leave the samples out."
        )
    return times


def sort_events(column: pd.Series, named: Sequence[object] = ()) -> tuple[list[str], list[str]]:
    """The column's values that mean an event, and those that mean censoring. The user may have `named` the first."""
    values = sorted(as_categories(column).dropna().unique())
    if named:
        events = sorted({pick(each, values, f"value in '{column.name}' like") for each in named})
    else:
        meanings = {value: _meaning(value, str(column.name)) for value in values}
        if None in meanings.values():
            raise InputError(_question(str(column.name), values))
        events = [value for value in values if meanings[value]]
    return events, [value for value in values if value not in events]


def require_one_coding(column: pd.Series, sources: np.ndarray) -> None:
    """Codes that start at 0 in one cohort and at 1 in another give 1 opposite meanings."""
    codes = pd.to_numeric(as_categories(column).astype(object), errors="coerce")
    codings = sorted({tuple(np.unique(own.dropna())) for _, own in codes.groupby(sources)})
    codings = [each for each in codings if len(each) > 1]
    if len({each[0] for each in codings}) > 1:
        first, last = ("/".join(f"{code:g}" for code in each) for each in (codings[0], codings[-1]))
        raise InputError(
            f"'{column.name}' is coded {first} in one cohort and {last} in another, so one value may mean the event "
            "here and censoring there. Code them alike, with 1 for the event and 0 for censoring."
        )


def _meaning(value: str, column: str) -> bool | None:
    """Whether it is an event, by its words or else by its code: `1:DECEASED` has both."""
    coded = _CODE_AND_WORDS.fullmatch(value)
    code, words = coded.groups() if coded else (value.casefold(), value)
    words = re.sub(r"[\W_]", "", words.casefold())
    if _NO_EVENT.fullmatch(words):
        return False
    if _EVENT.fullmatch(words):
        return True
    return None if _ASKS_THE_OPPOSITE.search(column) else _ANSWERS.get(code)


def _question(column: str, values: list[str]) -> str:
    if values == ["1", "2"]:
        return (
            f"'{column}' is coded 1 and 2, and either could be the event. In R's coding it is 2: if so, set "
            f"{option('data.event_value', 2)}; if not, {option('data.event_value', 1)}."
        )
    return (
        f"It is not certain which values of '{column}' mean that the event happened: {some(values)}. Name one, or a "
        f"list, in {option('data.event_value')}; all others then count as censored."
    )


def columns_of(y: Any) -> tuple[pd.Series, pd.Series]:
    """The events and times in a structured array or a DataFrame of (event, time), in either order."""
    names = getattr(getattr(y, "dtype", None), "names", None)
    frame = pd.DataFrame(np.asarray(y)) if names else y
    if not isinstance(frame, pd.DataFrame) or frame.shape[1] != 2:
        raise InputError(
            "A survival outcome must be a structured array of (event, time), as in scikit-survival, or a DataFrame "
            "of those two columns. Make one with np.rec.fromarrays([event, time], names='event,time')."
        )
    event, time = frame.iloc[:, 0], frame.iloc[:, 1]
    is_reversed = event.dtype.kind != "b" and (time.dtype.kind == "b" or time.nunique() <= 2 < event.nunique())
    return (time, event) if is_reversed else (event, time)


def targets_of(y: Any) -> np.ndarray:
    """The targets in an estimator's `y`, of which none may be missing."""
    events, times = columns_of(y)
    if events.dtype.kind != "b":
        written = as_categories(events)
        meanings = {value: _meaning(value, str(events.name)) for value in written.dropna().unique()}
        if None in meanings.values():
            raise InputError(
                f"It is not certain which values of '{events.name}' mean that the event happened: "
                f"{some(sorted(meanings))}. Give True for an event and False for censoring; for R's coding of 1 and 2, "
                "that is `status == 2`."
            )
        events = written.map(meanings)
    time = read_times(times)
    if events.isna().any() or np.isnan(time).any():
        raise InputError("y has missing times or events. Leave those samples out.")
    return stack(events.to_numpy(bool), time)
