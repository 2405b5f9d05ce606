"""The figures that are particular to Matryoshka."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cage_torch.drawing.charts import component_names, null_picture, scatter_picture
from cage_torch.drawing.picture import BLUE, COLOURS, MARKERS, Picture, legend, picture
from cage_torch.learners.experiment import Results

BY_DESIGN = (
    "The classes come apart by construction, as they would for any labels, so look at the structure within each."
)


def set_pictures(results: Results) -> list[Picture]:
    sets, scores, classes = results.tables["sets"], results.tables["scores"], results.outcome.stratum_names
    size_reading = "The most telling genes are used first, so later sets need more."
    gap_reading = (
        "The gap between the classes, as a share of the range of a set's scores. Near zero, a set separates them "
        "only just."
    )
    return [
        _against_chance(results.tables["null_sizes"]),
        _by_set("Size of each set", size_reading, sets["size"], "Genes"),
        _by_set("RatioSV", gap_reading, sets["rip_ratio_sv"], "RatioSV (%)"),
        scatter_picture(
            "Components of the scores",
            f"Each point is a sample. {BY_DESIGN}",
            points=scores[["PC1", "PC2"]],
            kinds=scores["label"],
            order=classes,
            axis_names=component_names(results.tables["components"]["explained_variance_ratio"]),
        ),
        _score_matrix(scores, classes),
    ]


def _against_chance(sizes: pd.DataFrame) -> Picture:
    means = sizes[sizes["found"]].groupby("shuffle")["size"].mean()
    reading = "Enough genes separate any labels. Sets mean something only if the line lies left of nearly all the bars."
    if without_sets := sizes["shuffle"].nunique() - len(means):
        reading += f" {without_sets} shuffles gave no set at all."
    shuffled = means.drop(0).to_numpy()
    return null_picture("Set sizes against chance", reading, shuffled, means[0], "Mean size of the first sets")


def _by_set(title: str, reading: str, values: pd.Series, axis: str) -> Picture:
    def draw(axes: Axes) -> None:
        axes.plot(np.arange(len(values)) + 1, values, "o", color=BLUE, markersize=3)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Set, in the order found", ylabel=axis, ylim=(0, None))

    return picture(title, reading, draw)


def _score_matrix(scores: pd.DataFrame, classes: list[str]) -> Picture:
    ordered = scores.sort_values("ward_order")
    values = ordered.filter(regex=r"^SM\d+$").to_numpy().T

    def draw(axes: Axes) -> None:
        image = axes.imshow(
            values / values.std(1, keepdims=True),
            cmap="PuOr_r",
            vmin=-2.5,
            vmax=2.5,
            aspect="auto",
            interpolation="nearest",
            extent=(0, len(ordered), len(values) + 0.5, 0.5),
        )
        handles = []
        for number, name in enumerate(classes):
            places = np.flatnonzero(ordered["label"] == name) + 0.5
            handles += axes.plot(
                places,
                np.full(len(places), 1.025),
                MARKERS[number],
                color=COLOURS[number],
                markersize=4,
                transform=axes.get_xaxis_transform(),
                clip_on=False,
            )
        legend(axes, handles, classes, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1.03))
        axes.figure.colorbar(image, label="Score, in standard deviations")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Samples, in the order of Ward's clustering", ylabel="Set", xticks=[])

    reading = f"Each row is a set and each column a sample. {BY_DESIGN}"
    return picture("The clustered score matrix", reading, draw, wide=True, height=4.4)
