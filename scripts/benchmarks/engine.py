"""`fit_logistic` beside scikit-learn's fastest solver, on the same cores and at the same accuracy."""

import itertools
import warnings
from functools import partial

import numpy as np
import sklearn
import torch
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.measure import Options, geometric_mean, header, row, seconds
from cage_torch import fit_logistic, make_synthetic

GENES, HELD_OUT, CHECKED, ACCURACY = 5000, 100, 24, 1e-3
SIGNALS = {"weak": (50, 0.3), "strong": (2500, 1.0)}
SOLVERS = ("lbfgs", "liblinear", "newton-cholesky")


def peer_fits(X: np.ndarray, y: np.ndarray, subsets: np.ndarray, solver: str, tol: float) -> np.ndarray:
    """Rows of coefficients and intercept. liblinear penalises its intercept unless that is scaled up."""
    model = LogisticRegression(solver=solver, tol=tol, max_iter=5000, intercept_scaling=100)
    fits = []
    with (
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        for subset in subsets:
            model.fit(X[:, subset], y)
            fits.append(np.append(model.coef_, model.intercept_))
    return np.array(fits)


def compare(samples: int, size: int, signal: str, device: str, pool: Parallel) -> float:
    cohort = make_synthetic(samples + HELD_OUT, GENES, *SIGNALS[signal])
    everyone = cohort.expression.double().numpy()
    everyone = (everyone - everyone[:samples].mean(0)) / everyone[:samples].std(0)
    X, y = np.asfortranarray(everyone[:samples]), (cohort.samples.label == "case").to_numpy()[:samples]
    on_gpu = device != "cpu" and torch.cuda.is_available()
    count = min(200_000, int((6e9 if on_gpu else 2.5e8) / samples / (size + 20)))
    # Rows of a few shuffles: distinct genes within each subset, without a shuffle for each.
    rng, per_shuffle = np.random.default_rng(0), GENES // size
    shuffles = [rng.permutation(GENES)[: per_shuffle * size] for _ in range(count // per_shuffle + 1)]
    subsets = np.concatenate(shuffles).reshape(-1, size)[:count]
    checked = subsets[:CHECKED]

    def probabilities(fits: np.ndarray) -> np.ndarray:
        return expit(np.einsum("spg,pg->sp", everyone[:, checked], fits[:CHECKED, :-1]) + fits[:CHECKED, -1])

    reference = probabilities(peer_fits(X, y, checked, "newton-cholesky", 1e-12))

    def error(fits: np.ndarray) -> float:
        return np.abs(probabilities(fits) - reference).max()

    # Each solver gets the loosest tolerance that is accurate enough, in either precision.
    trials = {}
    for solver, values in itertools.product(SOLVERS, (X, X.astype(np.float32))):
        for tol in 10 ** -np.arange(2, 9, 0.5):
            trial = partial(peer_fits, values, y, checked, solver, tol)
            if error(trial()) <= ACCURACY:
                trials[seconds(trial, 2) / CHECKED] = values, solver, tol
                break
    values, solver, tol = trials[min(trials)]
    # One single-threaded process a core is the fastest way to run many small fits.
    shares = np.array_split(subsets[: int(0.7 / min(trials)) * pool.n_jobs], pool.n_jobs)
    jobs = [delayed(peer_fits)(values, y, share, solver, tol) for share in shares]
    peer = seconds(lambda: pool(jobs)) / sum(map(len, shares))

    fit = partial(fit_logistic, X.astype(np.float32), y, subsets, device=device)
    fits, ours = fit(), seconds(fit) / count
    worst = error(np.column_stack([fits.coef, fits.intercept]))
    row(
        f"{samples:,} × {size}",
        signal,
        f"{1 / ours:,.0f}",
        f"{worst:.0e}",
        f"{1 / peer:,.0f}",
        solver,
        f"{peer / ours:.1f}×",
    )
    return peer / ours


def run(options: Options) -> None:
    shapes = [(172, 100)]
    if not options.quick:
        shapes += itertools.product((60, 200, 600, 2000), (10, 50, 150))
    header("Samples × genes", "Signal", "Fits a second", "Worst error", "scikit-learn", "Its solver", "Gain")
    with Parallel(torch.get_num_threads()) as pool:
        gains = [compare(*shape, signal, options.device, pool) for shape in shapes for signal in SIGNALS]
    print(f"\nGeometric mean {geometric_mean(gains):.1f}×, least {min(gains):.1f}×.")
