"""Dates as sample sheets spell them, and the periods that they fall into."""

import warnings

import numpy as np
import pandas as pd

LONGEST_PERIOD = 12  # in samples, unless one day has more
_EXCEL_DAY = r"[34]\d{4}(\.\d+)?"
_SPELLED = r"\d[-/. ]\w+[-/., ]+\d|[a-zA-Z]{3}.* \d{4}|^\d{8}$"


def as_days(text: pd.Series) -> pd.Series | None:
    """Calendar days, or None unless nearly all the cells are dates. Day and month stand whichever way fits more."""
    if text.str.fullmatch(_EXCEL_DAY, na=True).all():
        readings = [pd.to_datetime(text.astype(float), unit="D", origin="1899-12-30")]
    else:
        spelled = text.where(text.str.contains(_SPELLED, na=False))
        with warnings.catch_warnings(action="ignore"):
            readings = [pd.to_datetime(spelled, errors="coerce", dayfirst=first, utc=True) for first in (False, True)]
            if max(each.count() for each in readings) < spelled.count():
                readings.append(pd.to_datetime(spelled, errors="coerce", format="mixed", utc=True))
    dates = max(readings, key=pd.Series.count)
    return dates.dt.normalize() if dates.count() >= max(1, 0.9 * text.count()) else None


def periods(days: pd.Series) -> pd.Series:
    """The first day of each sample's period. Runs of days are cut at their longest gap until they are short."""
    counts = days.value_counts().sort_index()
    gaps, starts, runs = np.diff(counts.index.values), [], [(0, len(counts))]
    while runs:
        start, stop = runs.pop()
        if stop - start == 1 or counts.iloc[start:stop].sum() <= LONGEST_PERIOD:
            starts.append(start)
            continue
        longest = start + 1 + np.flatnonzero(gaps[start : stop - 1] == gaps[start : stop - 1].max())
        cut = longest[len(longest) // 2]
        runs += [(start, cut), (cut, stop)]
    first_days = pd.Series(counts.index.where(np.isin(np.arange(len(counts)), starts)), counts.index).ffill()
    return days.map(first_days)
