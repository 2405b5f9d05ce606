"""The report's heat map and its table of odds ratios."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from cage_torch.drawing.picture import COLOURS, Picture, legend, picture, short
from cage_torch.study.result import Study
from cage_torch.wording import Listing

FURTHEST = 2.5  # standard deviations


def heat_map(study: Study) -> list[Picture]:
    """None if there is no saved model."""
    if "top_expression" not in study.tables:
        return []
    table = study.tables["top_expression"]
    genes = table["gene"].unique()
    z = table["z"].to_numpy().reshape(len(genes), -1)
    strata, names = pd.factorize(table["label"][: z.shape[1]])
    edges = np.flatnonzero(np.diff(strata, prepend=-1, append=-1)) - 0.5
    colours = [COLOURS[number % len(COLOURS)] for number in range(len(names))]

    def draw(axes: Axes) -> None:
        image = axes.imshow(z, cmap="RdBu_r", vmin=-FURTHEST, vmax=FURTHEST, aspect="auto", interpolation="none")
        band = axes.inset_axes((0, -0.05, 1, 0.035), sharex=axes)
        band.imshow(strata[None], cmap=ListedColormap(colours), aspect="auto", interpolation="none")
        band.set_axis_off()
        axes.vlines(edges[1:-1], -0.5, len(genes) - 0.5, color="black", linewidth=1)
        axes.set_yticks(range(len(genes)), [short(gene, 20) for gene in genes], size=8)
        axes.set_xticks([])
        axes.spines[:].set_visible(False)
        axes.figure.colorbar(image, ax=axes, label="SDs from the gene's mean", fraction=0.04, pad=0.02)
        handles = [Patch(color=colour) for colour in colours]
        numbered = [f"{number}. {name}" if len(names) > len(COLOURS) else name for number, name in enumerate(names, 1)]
        legend(axes, handles, numbered, loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=3)

    reading = (
        "The saved model's weightiest genes. Each column is a training sample, and their groups run from left to "
        "right as listed. The genes were chosen on these very samples, so even noise would show a pattern."
    )
    height = max(2.8, 1.2 + 0.17 * len(genes)) + 0.22 * (len(names) // 3)
    return [picture("Top genes across patients", reading, draw, wide=True, height=height)]


def odds_ratios_listing(study: Study) -> Listing | None:
    if "odds_ratios" not in study.tables:
        return None
    table, rows = study.tables["odds_ratios"], []
    for row in table.to_dict("records"):
        alone = f"{row['odds_ratio']:.3g} ({row['low']:.3g}–{row['high']:.3g})"
        rows.append(
            {
                "Odds of": row["class"],
                "Covariate": row["covariate"],
                "For": "one unit more" if pd.isna(row["category"]) else f"{row['category']}, against {row['against']}",
                "Without genes (95% interval)": "undefined" if pd.isna(row["odds_ratio"]) else alone,
                "In the saved model": f"{row['in_model']:.3g}",
            }
        )
    reading = (
        "The first ratio is from a logistic regression on all the covariates. The second is beside the genes; it is "
        "shrunk towards 1 for the sake of prediction, and so has no interval."
    )
    return Listing("The covariates' odds ratios", reading, pd.DataFrame(rows))
