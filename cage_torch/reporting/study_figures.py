"""The figures that are particular to averaging, CAGE and Matryoshka."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cage_torch.evaluation.rows import rows_of
from cage_torch.io.results import Results
from cage_torch.reporting.classifier_figures import null_picture
from cage_torch.reporting.drawing import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    ORANGE,
    Picture,
    legend,
    look,
    picture,
    short,
)
from cage_torch.reporting.wording import CAGE_METHODS, METRIC_NAMES


def study_pictures(results: Results) -> list[Picture]:
    draw = {"averaging": _averaging, "cage": _cage, "matryoshka": _matryoshka}.get(results.facts["study"])
    return list(draw(results)) if draw else []


def _averaging(results: Results) -> Iterator[Picture]:
    estimates, metrics, main = results.tables["estimates"], results.tables["metrics"], results.facts["main"]

    def against_candidates(axes: Axes) -> None:
        ensemble, single = (
            rows_of(metrics, main | {"model": name}).sort_values("split")["log_loss"]
            for name in ("random_subsets", "single_candidate")
        )
        ends = [0, 1.08 * max(single.max(), ensemble.max())]
        axes.plot(ends, ends, color=GREY, linewidth=0.8, linestyle=":")
        axes.scatter(single, ensemble, color=BLUE, s=22, alpha=0.8)
        axes.set(xlabel="Log-loss of the average candidate", ylabel="Log-loss of the ensemble")

    def by_size(*panels: Axes) -> None:
        for axes, metric in zip(panels, ("accuracy", "auc", "log_loss"), strict=True):
            ensemble, single, none = (
                rows_of(estimates, {"model": name, "metric": metric}).sort_values("subset_size")
                for name in ("random_subsets", "single_candidate", "no_genes")
            )
            places = np.arange(len(ensemble))
            axes.vlines(places, ensemble["low"], ensemble["high"], color=BLUE)
            handles = axes.plot(places, ensemble["estimate"], marker="o", color=BLUE)
            handles += axes.plot(places, single["estimate"], marker="s", color=ORANGE, linestyle="--")
            handles.append(axes.axhline(none["estimate"].iloc[0], color=GREY, linestyle=":"))
            axes.set_xticks(places, [str(int(size)) for size in ensemble["subset_size"]])
            axes.set(xlabel="Genes in a subset", title=METRIC_NAMES[metric], xlim=(-0.4, len(places) - 0.6))
        panels[0].figure.legend(
            handles, ["Ensemble", "Average candidate", "No genes"], loc="outside upper center", ncols=3
        )

    yield picture(
        "The ensemble against its candidates",
        f"Each point is one split, at {main['subset_size']} genes a subset. Its distance below the diagonal is "
        "what averaging gained.",
        against_candidates,
    )
    yield picture(
        "Metrics by subset size",
        "Higher is better for accuracy and AUC, and lower for log-loss. Bars are the ensemble's 95% intervals.",
        by_size,
        3,
    )


def _cage(results: Results) -> Iterator[Picture]:
    metrics, chosen = results.tables["metrics"], results.facts["final_fit"]
    points, null = rows_of(metrics, {"model": "cage_curve"}), rows_of(metrics, {"model": "no_genes"})
    points = points.assign(separated=points["status"] != "converged")
    curves = points.groupby(["method", "n_features"]).agg(
        {"train_log_loss": "mean", "log_loss": "mean", "separated": "any"}
    )

    def losses(*panels: Axes) -> None:
        for axes, column, title in zip(panels, ("train_log_loss", "log_loss"), ("Training", "Validation"), strict=True):
            handles, names = [], []
            for number, (method, name) in enumerate(CAGE_METHODS.items()):
                if method in curves.index:
                    curve = curves.loc[method]
                    handles += axes.plot(
                        curve[column].mask(curve["separated"]),
                        marker=MARKERS[number],
                        markersize=3,
                        **look(number),
                    )
                    axes.plot(curve[column][curve["separated"]], "x", color=COLOURS[number], markersize=4, alpha=0.6)
                    names.append(name.capitalize())
            handles.append(axes.axhline(null[column].mean(), color=GREY, linewidth=1))
            at = curves[column].get((chosen["method"], chosen["n_features"]), np.nan)
            handles += axes.plot(chosen["n_features"], at, "*", color="black", markersize=15, markerfacecolor="white")
            handles += axes.plot([], [], "x", color=GREY)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            top = max(1.6 * null[column].mean(), 1.1 * np.nan_to_num(at))
            axes.set(title=title, xlabel="M, the number of features", ylabel="Cross-entropy", ylim=(-0.02, top))
        panels[0].figure.legend(
            handles, [*names, "Intercept only", "Chosen", "Separated"], loc="outside upper center", ncols=4
        )

    mean = (
        "Curves are means over the splits. The star is the choice made on all samples; each split made its "
        "own, so the verdict's loss differs from the star's. "
        if points["split"].nunique() > 1
        else ""
    )
    yield picture(
        "Loss against the number of features",
        f"{mean}Lower is better, and the worst values run off the top. The choice was made without seeing the "
        "validation "
        "curves; their lowest point would be an optimistic figure. Crosses mark fits that separate the training "
        "classes.",
        losses,
        2,
        height=4.2,
    )
    yield _scree(results.tables["components"], "training cohort's variance")
    yield _score_plot(
        results,
        "label",
        "Scores by class",
        "Each point is a sample. Classes that lie apart here differ in the strongest patterns of expression.",
    )
    if results.tables["scores"]["part"].nunique() > 1:
        yield _score_plot(
            results,
            "part",
            "Scores by cohort",
            "The cohorts should overlap. If they lie apart, there is a batch effect between them.",
        )


def _scree(components: pd.DataFrame, whole: str) -> Picture:
    def draw(axes: Axes) -> None:
        axes.bar(components["component"][:20], 100 * components["explained_variance_ratio"][:20], color=BLUE)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Principal component", ylabel="Variance explained (%)")

    return picture(
        "Scree plot",
        f"Each bar is one component's share of the {whole}. A steep fall means that a few patterns dominate.",
        draw,
    )


def _score_plot(results: Results, column: str, title: str, reading: str) -> Picture:
    """By `label`, on the training cohort's components, or by `part`, on those of both cohorts together."""
    if column == "label":
        shares = np.append(results.tables["components"]["explained_variance_ratio"], [0, 0])
        names, colours, prefix = list(results.facts["cohort"]["classes"]), COLOURS[:2], ""
        across, up = (f"Component {number + 1} ({shares[number]:.0%})" for number in range(2))
    else:
        names, colours, prefix = ["training", "validation"], COLOURS[2:4], "pooled_"
        across, up = (f"Component {number + 1} of both cohorts" for number in range(2))

    def draw(axes: Axes) -> None:
        handles = []
        for name, colour, marker in zip(names, colours, MARKERS, strict=False):
            rows = rows_of(results.tables["scores"], {column: name})
            handles.append(
                axes.scatter(rows[f"{prefix}PC1"], rows[f"{prefix}PC2"], 16, colour, marker=marker, alpha=0.8)
            )
        axes.set(xlabel=across, ylabel=up)
        legend(axes, handles, [short(name, 18) for name in names], ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))

    return picture(title, reading, draw)


def _matryoshka(results: Results) -> Iterator[Picture]:
    sets, scores, sizes = (results.tables[name] for name in ("sets", "scores", "null_sizes"))
    if sets.empty:
        return
    found = sizes[sizes["found"]].groupby("shuffle")["size"].mean()
    lost = sizes["shuffle"].nunique() - len(found)
    yield null_picture(
        "Set sizes against chance",
        "Enough genes separate any labels. Sets mean something only if the line lies left of nearly all the bars."
        + (f" {lost} shuffles gave no set at all." if lost else ""),
        found.drop(0).to_numpy(),
        found[0],
        "Mean size of the first sets",
    )

    def along(axes: Axes, column: str, name: str) -> None:
        axes.plot(sets["set"], sets[column], "o", color=BLUE, markersize=3)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Set, in the order found", ylabel=name, ylim=(0, None))

    def matrix(axes: Axes) -> None:
        ordered = scores.sort_values("ward_order")
        values = ordered.filter(regex=r"^SM\d+$").to_numpy().T
        image = axes.imshow(
            values / values.std(1, keepdims=True),
            cmap="PuOr_r",
            vmin=-2.5,
            vmax=2.5,
            aspect="auto",
            interpolation="nearest",
            extent=(0, len(ordered), len(values) + 0.5, 0.5),
        )
        classes, handles = list(results.facts["cohort"]["classes"]), []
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

    yield picture(
        "Size of each set",
        "The most telling genes are used first, so later sets need more.",
        lambda axes: along(axes, "size", "Genes"),
    )
    yield picture(
        "RatioSV",
        "The gap between the classes, as a share of the range of a set's scores. Near zero, a set separates them "
        "only just.",
        lambda axes: along(axes, "rip_ratio_sv", "RatioSV (%)"),
    )
    by_design = (
        "The classes come apart by construction, as they would for any labels, so look at the structure within each."
    )
    yield _score_plot(results, "label", "Components of the scores", f"Each point is a sample. {by_design}")
    yield picture(
        "The clustered score matrix",
        f"Each row is a set and each column a sample. {by_design}",
        matrix,
        wide=True,
        height=4.4,
    )
