"""The figures that are particular to CAGE."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cage_torch.drawing.picture import COLOURS, GREY, MARKERS, Picture, look, picture
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.cage.experiment import CURVE, METHOD_TITLES
from cage_torch.learners.experiment import Results


def loss_curves(results: Results) -> Picture:
    metrics, chosen = results.tables["metrics"], results.final_fit
    points, null = metrics[metrics["model"] == CURVE], NO_GENES.rows(metrics)
    points = points.assign(separated=points["status"] != "converged", n_features=points["n_features"].astype(int))
    curves = points.groupby(["method", "n_features"]).agg(
        {"train_log_loss": "mean", "log_loss": "mean", "separated": "any"}
    )

    def draw(*panels: Axes) -> None:
        for axes, column, title in zip(panels, ("train_log_loss", "log_loss"), ("Training", "Validation"), strict=True):
            handles, names = [], []
            for number, (method, name) in enumerate(METHOD_TITLES.items()):
                if method not in curves.index:
                    continue
                losses, separated = curves.loc[method][column], curves.loc[method]["separated"]
                handles += axes.plot(losses.mask(separated), marker=MARKERS[number], markersize=3, **look(number))
                axes.plot(losses[separated], "x", color=COLOURS[number], markersize=4, alpha=0.6)
                names.append(name.capitalize())
            handles.append(axes.axhline(null[column].mean(), color=GREY, linewidth=1))
            loss = curves[column].get((chosen["method"], chosen["n_features"]), np.nan)
            handles += axes.plot(chosen["n_features"], loss, "*", color="black", markersize=15, markerfacecolor="white")
            handles += axes.plot([], [], "x", color=GREY)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            top = max(1.6 * null[column].mean(), 1.1 * np.nan_to_num(loss))
            axes.set(title=title, xlabel="M, the number of features", ylabel="Cross-entropy", ylim=(-0.02, top))
        names += ["Intercept only", "Chosen", "Separated"]
        panels[0].figure.legend(handles, names, loc="outside upper center", ncols=4)

    reading = (
        "Lower is better, and the worst values run off the top. The choice was made without seeing the validation "
        "curves; their lowest point would be an optimistic figure. Crosses mark fits that separate the training "
        "classes."
    )
    if points["split"].nunique() > 1:
        reading = (
            "Curves are means over the splits. The star is the choice made on all samples; each split made its "
            f"own, so the verdict's loss differs from the star's. {reading}"
        )
    return picture("Loss against the number of features", reading, draw, panels=2, height=4.2)
