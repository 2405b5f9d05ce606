"""Classical linear discriminants on a few standardised genes, [genes, samples], with signs of ±1."""

import numpy as np

from cage_torch.learners.matryoshka.linear_program import INFINITY, Program, Undecided
from cage_torch.learners.matryoshka.separability import Hyperplane


def hard_margin_svm(values: np.ndarray, signs: np.ndarray) -> Hyperplane:
    """The separator of least Euclidean norm, for separable classes.

    Its support vectors are the non-zero terms of a non-negative least-squares problem (Lawson and
    Hanson's least-distance programming). Scaling the intercept up leaves it all but unpenalised there.
    """
    from scipy.optimize import nnls

    system = np.vstack([values * signs, 1e3 * signs, np.ones(len(signs))])
    support = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(signs))[0] > 0
    centre, level = values[:, support].mean(1), signs[support].mean()
    coef = np.linalg.lstsq(values[:, support].T - centre, signs[support] - level, rcond=1e-12)[0]
    return Hyperplane(np.arange(len(values)), coef, level - coef @ centre)


def revised_lp_oldf(values: np.ndarray, signs: np.ndarray, deadline: float = np.inf) -> Hyperplane:
    """Minimise Σe subject to sign·score ≥ 1 − e and e ≥ 0."""
    program = Program(np.ones(len(signs)), INFINITY, deadline)
    program.add_columns(np.vstack([values * signs, signs]), 0, -INFINITY)
    count, none = len(signs), np.zeros(len(signs))
    diagonal = np.arange(count, dtype=np.int32)
    program.highs.addCols(count, none + 1, none, none + INFINITY, count, diagonal, diagonal, none + 1)
    if (solution := program.solve()) is None:
        raise Undecided
    return Hyperplane(np.arange(len(values)), solution[: len(values)], solution[len(values)])


def fisher_ldf(values: np.ndarray, signs: np.ndarray) -> Hyperplane:
    """With the pooled covariance, and priors in proportion to the classes."""
    positive = signs > 0
    high, low = values[:, positive].mean(1), values[:, ~positive].mean(1)
    within = values - np.where(positive, high[:, None], low[:, None])
    pooled = within @ within.T / max(1, len(signs) - 2) + 1e-10 * np.eye(len(values))
    coef = np.linalg.solve(pooled, high - low)
    prior = np.log(positive.sum() / (~positive).sum())
    return Hyperplane(np.arange(len(values)), coef, prior - coef @ (high + low) / 2)


def ratio_sv(scores: np.ndarray, signs: np.ndarray) -> float:
    """The gap between the classes as a percentage of the scores' range; NaN if they overlap."""
    gap = scores[signs > 0].min() - scores[signs < 0].max()
    return float(100 * gap / np.ptp(scores)) if gap > 0 else np.nan
