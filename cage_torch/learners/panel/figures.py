"""The figures that are particular to a panel."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter

from cage_torch.drawing.charts import ABOVE
from cage_torch.drawing.picture import BLUE, GREY, ORANGE, Picture, legend, picture, short
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.experiment import Results
from cage_torch.learners.learner import Entry
from cage_torch.learners.panel.listings import panel_genes
from cage_torch.learners.panel.sizes import CURVE

TICKS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
MOST_BARS = 20


def size_curves(results: Results, full_model: Entry) -> Picture:
    metrics, outcome, size = results.tables["metrics"], results.outcome, results.final_fit["n_genes"]
    shown = [outcome.ranking, outcome.loss]
    curves = metrics[metrics["model"] == CURVE].astype({"n_genes": int}).groupby("n_genes")[shown].mean()

    def draw(*panels: Axes) -> None:
        for axes, metric in zip(panels, shown, strict=True):
            handles = [
                *axes.plot(curves[metric], color=BLUE, marker="o", markersize=3),
                axes.axvline(size, color="black", linewidth=0.8, linestyle="-."),
                axes.axhline(full_model.rows(metrics)[metric].mean(), color=ORANGE, linewidth=2, linestyle="--"),
                axes.axhline(NO_GENES.rows(metrics)[metric].mean(), color=GREY, linewidth=1, linestyle=":"),
            ]
            axes.set(xscale="log", xlabel="Genes in the panel", ylabel=outcome.metrics[metric].title)
            ticks = [tick for tick in TICKS if curves.index.min() <= tick <= curves.index.max()] or [size]
            axes.set_xticks(ticks, list(map(str, ticks)))
            axes.xaxis.set_minor_locator(NullLocator())
        names = ["Panels", "The saved panel's size", full_model.title, NO_GENES.title]
        panels[0].figure.legend(handles, names, loc="outside upper center", ncols=4)

    reading = (
        "Held-out figures, with the genes chosen from the training samples alone. The curves played no part in "
        "choosing the size; their best point would be an optimistic figure."
    )
    return picture("Performance against panel size", reading, draw, panels=2)


def choices_picture(results: Results) -> list[Picture]:
    """None for a single fit."""
    genes = results.tables["genes"]
    if genes["splits"].max() < 2:
        return []
    chosen = genes[genes["stability"] > 0].sort_values("stability", ascending=False, kind="stable").head(MOST_BARS)
    saved = chosen["gene"].isin(panel_genes(results))

    def draw(axes: Axes) -> None:
        places = np.arange(len(chosen))
        axes.barh(places, chosen["stability"], color=np.where(saved, BLUE, "#BBBBBB"))
        axes.set_yticks(places, [short(gene, 20) for gene in chosen["gene"]], size=8)
        axes.set(xlim=(0, 1), ylim=(len(chosen), -1), xlabel="Splits that chose it")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        legend(axes, [Patch(color=BLUE), Patch(color="#BBBBBB")], ["In the saved panel", "Not"], ncols=2, **ABOVE)

    reading = "Splits share most of their patients, so even a gene of no worth can be chosen often."
    return [picture("How often each gene was chosen", reading, draw, height=4.2)]
