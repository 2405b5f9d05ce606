"""Matryoshka's sets beside the published counts, and its time a set beside one full LP in SciPy's HiGHS."""

import time

import numpy as np
from scipy.optimize import linprog

from benchmarks.measure import Options, header, real_cohort, row
from cage_torch import load_leukemia, matryoshka

PUBLISHED = {"alon": 66, "golub": 179, "singh": 179, "chiaretti, B against T": 128}


def full_program_seconds(X: np.ndarray, y: np.ndarray) -> float:
    """The least-L1 separator of these genes, which is only the first fit of a set."""
    varying = X[:, X.std(0) > 0]
    standard = (varying - varying.mean(0)) / varying.std(0)
    rows = np.column_stack([standard, -standard, np.ones(len(y)), -np.ones(len(y))]) * np.where(y, 1, -1)[:, None]
    start = time.perf_counter()
    linprog(np.append(np.ones(2 * standard.shape[1]), [0, 0]), A_ub=-rows, b_ub=-np.ones(len(y)))
    return time.perf_counter() - start


def run(options: Options) -> None:
    header("Cohort", "Published SMs", "SMs", "Minimal sets", "Their median size", "Time a set", "Full LP", "Gain")
    for name, published in list(PUBLISHED.items())[: 1 if options.quick else None]:
        if name.startswith("chiaretti"):
            cohort = load_leukemia()
            X, y = cohort.expression.double().numpy(), (cohort.samples["lineage"] == "T").to_numpy()
        else:
            X, samples = real_cohort(name, options)
            y = (samples["label"] == samples["label"].iloc[0]).to_numpy()
        start = time.perf_counter()
        sets = matryoshka(X, y, time_limit=0, device=options.device).sets
        ours = (time.perf_counter() - start) / len(sets)
        minimal = matryoshka(X, y, minimal=True, time_limit=0, device=options.device).sets
        # The peer's program shrinks as genes are used up, so it is timed at evenly spaced sets.
        stages = (np.linspace(0.05, 0.95, 10) * len(sets)).astype(int)
        peer = np.mean([full_program_seconds(np.delete(X, np.concatenate(sets[:stage]), 1), y) for stage in stages])
        size = np.median([len(each) for each in minimal])
        row(
            name,
            published,
            len(sets),
            len(minimal),
            f"{size:.0f}",
            f"{ours * 1e3:.0f} ms",
            f"{peer * 1e3:,.0f} ms",
            f"{peer / ours:.0f}×",
        )
