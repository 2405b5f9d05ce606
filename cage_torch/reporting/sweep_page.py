"""The page that compares a sweep's jobs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cage_torch.drawing.picture import BLUE, GREY, picture, short
from cage_torch.reporting.pages import fill
from cage_torch.reporting.tables import sweep_rows
from cage_torch.reporting.text import BEST_OF_MANY

MOST_DRAWN = 60


def render(
    summary: pd.DataFrame,
    varied: Sequence[str],
    *,
    metrics: Mapping[str, str],
    chance: Mapping[str, float],
    has_report: Sequence[bool],
) -> str:
    done = summary[summary["status"] == "done"]
    drawn = done.head(MOST_DRAWN)

    def compare(*panels: Axes) -> None:
        places = np.arange(len(drawn))
        for axes, metric in zip(panels, metrics, strict=True):
            axes.hlines(places, drawn[f"{metric}_low"], drawn[f"{metric}_high"], color=BLUE)
            axes.plot(drawn[metric], places, "o", color=BLUE)
            axes.set(xlabel=metrics[metric], ylim=(len(drawn) - 0.4, -0.6), yticks=[])
            if metric in chance:
                axes.axvline(chance[metric], color=GREY, linestyle=":")
        names = (
            ", ".join(f"{name.rpartition('.')[2]}={row[name]}" for name in varied if pd.notna(row[name])) or row["job"]
            for row in drawn.to_dict("records")
        )
        panels[0].set_yticks(places, [short(name, 48) for name in names])

    reading = "Each line is one job's estimate and 95% interval. A lower loss is better, and the dotted line is chance."
    reading += f" Only the first {MOST_DRAWN} jobs are drawn." * (len(done) > MOST_DRAWN)
    return fill(
        "sweep.html",
        title="Sweep",
        rows=sweep_rows(summary, metrics),
        has_report=has_report,
        varied=varied,
        done=len(done),
        caution=BEST_OF_MANY,
        pictures=[picture("Jobs compared", reading, compare, len(metrics), height=1.2 + 0.28 * len(drawn))]
        if len(drawn)
        else [],
    )
