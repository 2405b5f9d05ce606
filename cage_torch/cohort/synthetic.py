"""Simulated cohorts with correlated genes and a planted answer."""

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.errors import require_count

FACTORS = 30
ROWS_AT_ONCE = 256


def make_synthetic(
    n_samples: int = 150,
    n_genes: int = 5000,
    n_planted: int = 20,
    effect: float = 1.0,
    n_classes: int = 2,
    seed: int = 0,
) -> Cohort:
    """Simulate log-scale expression, with the class in the column `label`.

    Half of each gene's variance, on average, comes from 30 shared factors of falling strength. Each
    planted gene, named `planted_N`, is shifted in one class by `effect` standard deviations, up or down.

    Args:
        n_samples, n_genes: the matrix's shape.
        n_planted, effect: how many genes carry the signal, and how strongly. With none, it is noise.
        n_classes: two are `control` and `case`; more are `class_1` and so on. They are of equal size.
        seed: the same seed gives the same cohort.

    Example:
        >>> make_synthetic(40, 300).values.shape
        (40, 300)
    """
    require_count("n_classes", n_classes, 2)
    require_count("n_samples", n_samples, n_classes)
    require_count("n_genes", n_genes)
    require_count("n_planted", n_planted, 0, n_genes)
    require_size(n_samples, n_genes, "The simulated cohort")
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n_samples) % n_classes
    strength = np.arange(1, FACTORS + 1) ** -0.5
    loadings = rng.standard_normal((FACTORS, n_genes)) * (strength / np.linalg.norm(strength))[:, None]
    sd = np.sqrt(1 + np.square(loadings).sum(0))
    planted = rng.choice(n_genes, n_planted, replace=False)
    shift = effect * sd[planted] * rng.choice([-1, 1], n_planted)
    marks = (1 + np.arange(n_planted) % (n_classes if n_classes > 2 else 1)) % n_classes
    level, unit = rng.uniform(4, 12, n_genes), rng.lognormal(-0.7, 0.3, n_genes) / sd

    values = np.empty((n_samples, n_genes), np.float32)
    for start in range(0, n_samples, ROWS_AT_ONCE):
        classes = labels[start : start + ROWS_AT_ONCE, None]
        block = rng.standard_normal((len(classes), FACTORS)) @ loadings
        block += rng.standard_normal(block.shape, np.float32)
        block[:, planted] += (classes == marks) * shift
        values[start : start + ROWS_AT_ONCE] = block * unit + level

    genes = np.array([f"simulated_{number}" for number in range(1, n_genes + 1)], object)
    genes[planted] = [f"planted_{number}" for number in range(1, n_planted + 1)]
    names = ["control", "case"] if n_classes == 2 else [f"class_{n + 1}" for n in range(n_classes)]
    ids = pd.Index([f"simulated_sample_{number}" for number in range(1, n_samples + 1)], name="sample")
    origin = {
        "name": "synthetic",
        "simulated": True,
        "source": f"Simulated with seed {seed}: {n_planted} planted genes with an effect of {effect:g} SD",
    }
    samples = pd.DataFrame({"label": np.array(names, object)[labels]}, index=ids)
    return Cohort(values, pd.Index(genes, name="gene"), samples, origin)
