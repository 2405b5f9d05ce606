"""`fit_logistic` at `l2=1` on raw intensities, where that is next to no penalty, and on the same genes standardised."""

from functools import partial

import numpy as np

from benchmarks.measure import Options, geometric_mean, header, real_cohort, row, seconds
from cage_torch import fit_logistic

COHORTS, SIZES, COUNT = ("alon", "golub", "shipp", "singh"), (10, 25, 50, 100), 2000


def run(options: Options) -> None:
    header("Cohort", "Samples × genes", "Standardised, a second", "Raw, a second", "Cost")
    rng, costs = np.random.default_rng(0), []
    for name in COHORTS:
        X, samples = real_cohort(name, options)
        y, standardised = (samples.label == samples.label.iloc[0]).to_numpy(), (X - X.mean(0)) / X.std(0)
        for size in SIZES:
            subsets = np.stack([rng.choice(X.shape[1], size, replace=False) for _ in range(COUNT)])
            plain, raw = (
                seconds(partial(fit_logistic, values, y, subsets, device=options.device))
                for values in (standardised, X)
            )
            costs.append(raw / plain)
            row(name, f"{len(X)} × {size}", f"{COUNT / plain:,.0f}", f"{COUNT / raw:,.0f}", f"{raw / plain:.1f}×")
    print(f"\nGeometric mean {geometric_mean(costs):.1f}×, most {max(costs):.1f}×.")
