"""The figures that are particular to averaging."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from cage_torch.drawing.picture import BLUE, GREY, ORANGE, Picture, picture
from cage_torch.learners.averaging.experiment import ENSEMBLE, SINGLE_CANDIDATE
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.experiment import Results


def against_candidates(results: Results) -> Picture:
    metrics = results.tables["metrics"].sort_values("split")
    ensemble = results.main.rows(metrics)["log_loss"]
    single = replace(results.main, name=SINGLE_CANDIDATE).rows(metrics)["log_loss"]

    def draw(axes: Axes) -> None:
        ends = [0, 1.08 * max(single.max(), ensemble.max())]
        axes.plot(ends, ends, color=GREY, linewidth=0.8, linestyle=":")
        axes.scatter(single, ensemble, color=BLUE, s=22, alpha=0.8)
        axes.set(xlabel="Log-loss of the average candidate", ylabel="Log-loss of the ensemble")

    reading = (
        f"Each point is one split, at {results.main.setting['subset_size']} genes a subset. Its distance below the "
        "diagonal is what averaging gained."
    )
    return picture("The ensemble against its candidates", reading, draw)


def by_subset_size(results: Results) -> Picture:
    estimates = results.tables["estimates"].sort_values("subset_size")

    def draw(*panels: Axes) -> None:
        for axes, metric in zip(panels, ("accuracy", "auc", "log_loss"), strict=True):
            rows = estimates[estimates["metric"] == metric]
            ensemble, single = rows[rows["model"] == ENSEMBLE], rows[rows["model"] == SINGLE_CANDIDATE]
            places = np.arange(len(ensemble))
            axes.vlines(places, ensemble["low"], ensemble["high"], color=BLUE)
            handles = axes.plot(places, ensemble["estimate"], marker="o", color=BLUE)
            handles += axes.plot(places, single["estimate"], marker="s", color=ORANGE, linestyle="--")
            handles.append(axes.axhline(NO_GENES.rows(rows)["estimate"].iloc[0], color=GREY, linestyle=":"))
            axes.set_xticks(places, [str(int(size)) for size in ensemble["subset_size"]])
            title = results.outcome.metrics[metric].title
            axes.set(xlabel="Genes in a subset", title=title, xlim=(-0.4, len(places) - 0.6))
        names = ["Ensemble", "Average candidate", NO_GENES.title]
        panels[0].figure.legend(handles, names, loc="outside upper center", ncols=3)

    reading = "Higher is better for accuracy and AUC, and lower for log-loss. Bars are the ensemble's 95% intervals."
    return picture("Metrics by subset size", reading, draw, panels=3)
