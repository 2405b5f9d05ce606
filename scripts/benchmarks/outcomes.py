"""The guided model for survival (concordance) and for measurements (R²), beside `cv.glmnet`; and one fit's CPU time."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.corpus import PARTITIONS, Corpus, Task
from benchmarks.measure import Options, geometric_mean, header, row, rscript
from cage_torch import GuidedSubsetRegressor, GuidedSubsetSurvival
from cage_torch.outcomes.survival.reading import stack

SEEDS = range(3)
AS_GIVEN = {"value_transform": "none", "allow_other_scale": True}


def follow_up(task: Task) -> np.ndarray:
    return stack(task.samples["event"].to_numpy(), task.samples["time"].to_numpy())


def concordance(task: Task, seed: int, device: str) -> float:
    X, y, model = task.expression.to_numpy(), follow_up(task), GuidedSubsetSurvival(seed, device).set_params(**AS_GIVEN)
    return float(np.mean([model.fit(X[~held], y[~held]).score(X[held], y[held]) for held in task.test_folds()]))


def r_squared(task: Task, seed: int, device: str) -> float:
    X, y = task.expression.to_numpy(), task.samples["value"].to_numpy()
    model = GuidedSubsetRegressor(seed, device).set_params(**AS_GIVEN)
    errors = [model.fit(X[~held], y[~held]).predict(X[held]) - y[held] for held in task.test_folds()]
    return float(1 - np.square(np.concatenate(errors)).sum() / len(PARTITIONS) / len(y) / y.var())


def times(task: Task, device: str) -> tuple[float, float]:
    """Ours, the best of three, and glmnet's."""
    X, ours = task.expression.to_numpy(), []
    if "value" in task.samples:
        model, y, columns = GuidedSubsetRegressor(0, device), task.samples["value"].to_numpy(), ["value"]
    else:
        model, y, columns = GuidedSubsetSurvival(0, device), follow_up(task), ["time", "event"]
    for _ in range(3):
        start = time.process_time()
        model.fit(X, y)
        ours.append(time.process_time() - start)
    return min(ours), float(rscript("glmnet_outcomes.R", X, task.samples[columns].to_numpy()))


def compare(corpus: Corpus, folder: str, measure: Callable[[Task, int, str], float], options: Options) -> None:
    peers, figures, gains = corpus.peers("outcomes").set_index("cohort"), [], []
    header("Cohort", "Guided", "Ridge", "Elastic net", "One fit", "cv.glmnet", "Gain")
    for name in corpus.names(folder)[: 1 if options.quick else None]:
        task = corpus.prepared(name)
        ours = np.mean([measure(task, seed, options.device) for seed in SEEDS])
        figures.append([ours, *peers.loc[name, ["ridge", "elastic_net"]]])
        taken, peer = times(task, options.device)
        gains.append(peer / taken)
        row(name, *(f"{each:.3f}" for each in figures[-1]), f"{taken:.3f} s", f"{peer:.2f} s", f"{gains[-1]:.0f}×")
    row("Mean", *(f"{each:.3f}" for each in np.mean(figures, 0)), "", "", f"{geometric_mean(gains):.0f}×")
    print()


def run(options: Options) -> None:
    corpus = Corpus.from_options(options)
    compare(corpus, "survival", concordance, options)
    compare(corpus, "continuous", r_squared, options)
