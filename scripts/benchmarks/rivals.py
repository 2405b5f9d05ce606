"""The rivals' out-of-fold log-loss on the corpus beside `cv.glmnet`'s, and the CPU time of one tuned fit."""

import time

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.corpus import Corpus, Task
from benchmarks.measure import Options, header, row
from cage_torch.learners.rivals.elastic_net import ElasticNet
from cage_torch.learners.rivals.random_forest import RandomForest

FOREST_EVERY = 7  # the forest is slow, so it gets every seventh task


def inner_folds(y: np.ndarray, seed: int) -> np.ndarray:
    folds = np.empty(len(y), int)
    for fold, (_, held) in enumerate(StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y)):
        folds[held] = fold
    return folds


def measure(rival: type[ElasticNet | RandomForest], task: Task) -> tuple[float, float]:
    """The mean log-loss over both partitions, and the mean CPU seconds of a fit."""
    X, y = task.expression.to_numpy(), task.class_numbers()
    losses, times = [], []
    for seed, held in enumerate(task.test_folds()):
        start = time.process_time()
        model = rival(seed).fit(X[~held], y[~held], inner_folds(y[~held], seed))
        times.append(time.process_time() - start)
        probabilities = model.predict_proba(X[held])
        losses.append(-np.log(probabilities[np.arange(held.sum()), y[held]]))
    return float(np.concatenate(losses).mean()), float(np.mean(times))


def compare(rival: type[ElasticNet | RandomForest], corpus: Corpus, every: int) -> None:
    peers = corpus.peers("classes")[::every]
    header("Task", rival.__name__, "cv.glmnet", "One fit")
    figures = []
    for name, peer in zip(peers["cohort"], peers["elastic_net"], strict=True):
        loss, taken = measure(rival, corpus.prepared(name))
        figures.append([loss, peer, taken])
        row(name, f"{loss:.4f}", f"{peer:.4f}", f"{taken:.2f} s")
    loss, peer, taken = np.mean(figures, axis=0)
    row("Mean", f"{loss:.4f} ({loss / peer - 1:+.1%})", f"{peer:.4f}", f"{taken:.2f} s")


def run(options: Options) -> None:
    corpus = Corpus.from_options(options)
    thinning = 14 if options.quick else 1
    compare(ElasticNet, corpus, every=thinning)
    print()
    compare(RandomForest, corpus, every=thinning * FOREST_EVERY)
