"""The figures that every survival model gets, from its held-out predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cage_torch.drawing.charts import diagonal
from cage_torch.drawing.picture import MARKERS, Picture, legend, look, picture, short
from cage_torch.outcomes.survival.curves import kaplan_meier
from cage_torch.outcomes.survival.metrics import spelled
from cage_torch.outcomes.survival.reading import stack


def survival_pictures(
    predictions: pd.DataFrame, groups: Sequence[str], horizons: Mapping[str, float], time_name: str
) -> list[Picture]:
    reading = (
        "Held-out patients, in groups whose cut points come from the training data alone. The further apart the "
        "curves, the better the model. Ticks mark censoring, and the numbers below are the patients still at risk."
    )
    if predictions["sample"].duplicated().any():
        reading += " A sample that was tested several times is in the group that it was given first."
    if "batch" in predictions:
        reading += " Differences between batches count here too."
    first = predictions.sort_values("split", kind="stable").drop_duplicates("sample")
    curves = picture(
        "Kaplan-Meier curves", reading, lambda axes: _kaplan_meier(axes, first, groups, time_name), height=4.2
    )
    calibration = picture(
        "Calibration",
        "At each horizon, patients are grouped by their predicted chance of surviving to it. Points on the diagonal "
        "mean that a chance of 0.8 comes true 80% of the time.",
        lambda axes: _calibration(axes, predictions, horizons),
        height=4.2,
    )
    return [curves, calibration]


def _targets(rows: pd.DataFrame) -> np.ndarray:
    return stack(rows["event"].to_numpy(), rows["time"].to_numpy())


def _kaplan_meier(axes: Axes, predictions: pd.DataFrame, groups: Sequence[str], time_name: str) -> None:
    last = max(predictions["time"].max(), 1e-9)
    axes.set(xlim=(0, 1.02 * last), ylim=(-0.02, 1.02), xlabel=short(time_name, 40), ylabel="Share with no event")
    axes.locator_params("x", nbins=5)
    ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= last]
    axes.set_xticks(ticks)
    _below(axes, 0, 0, "At risk", ha="right", across=-22, weight="bold")

    handles, names = [], []
    for number, group in enumerate(groups):
        targets, style = _targets(predictions[predictions["risk_group"] == group]), look(number)
        _below(axes, 0, number + 1, group, ha="right", across=-22, color=style["color"])
        for tick in ticks:
            _below(axes, tick, number + 1, str((targets["time"] >= tick).sum()), ha="center")
        if len(targets):
            curve, censored = kaplan_meier(targets), np.unique(targets["time"][~targets["event"]])
            handles += axes.step(np.append(0, curve.times), curve.values, where="post", linewidth=2, **style)
            axes.plot(censored, curve.at(censored), "|", color=style["color"])
            names.append(group.capitalize())
    legend(axes, handles, names, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))


def _below(axes: Axes, time: float, line: int, text: str, across: float = 0, **style: str) -> None:
    """Write one cell of the table of numbers at risk."""
    place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "annotation_clip": False}
    axes.annotate(text, (time, 0), (across, -42 - 13 * line), size=9, **place, **style)  # type: ignore[arg-type]


def _calibration(axes: Axes, predictions: pd.DataFrame, horizons: Mapping[str, float]) -> None:
    bins, handles = int(np.clip(predictions["sample"].nunique() // 30, 3, 8)), []
    for number, (column, horizon) in enumerate(horizons.items()):
        said, happened = [], []
        for _, rows in predictions.groupby(np.ceil(predictions[column].rank(pct=True) * bins)):
            observed = kaplan_meier(_targets(rows)).at(horizon)
            if rows["time"].max() >= horizon or observed == 0:
                said.append(rows[column].mean())
                happened.append(observed)
        handles += axes.plot(said, happened, marker=MARKERS[number], **look(number))
    diagonal(axes, "Predicted chance of surviving", "Observed, by Kaplan-Meier")
    legend(axes, handles, [f"At {spelled(horizon)}" for horizon in horizons.values()], loc="upper left")
