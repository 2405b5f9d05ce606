"""Panels on the corpus: out-of-fold log-loss beside the peers', the CPU time of one fit, and false stops."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.corpus import Corpus, Task
from benchmarks.measure import Options, geometric_mean, header, row, rscript
from cage_torch import GuidedSubsetClassifier, InputError, PanelClassifier

PEERS = {"elastic_net": "Elastic net", "lasso_10_genes": "Lasso, ten", "t_test_10_genes": "t-test, ten"}
TIMED_EVERY = 4  # `cv.glmnet` is slow, so it is timed on every fourth task


def out_of_fold(task: Task, n_genes: int | None, device: str) -> tuple[float, float, float]:
    """The mean log-loss, the mean size, and the share of folds that a file of just the panel's genes is stopped on."""
    X, y = task.expression, task.class_numbers()
    losses, sizes, stops = [], [], []
    for seed, held in enumerate(task.test_folds()):
        panel = PanelClassifier(n_genes, seed, device, value_transform="none", allow_other_scale=True)
        log_proba = panel.fit(X[~held], y[~held]).predict_log_proba(X[held])
        losses.append(-log_proba[np.arange(held.sum()), y[held]])
        sizes.append(panel.n_genes_)
        try:
            panel.model_.predict(X.loc[held, panel.get_support()])
            stops.append(False)
        except InputError:
            stops.append(True)
    return float(np.concatenate(losses).mean()), float(np.mean(sizes)), float(np.mean(stops))


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def accuracy(corpus: Corpus, peers: pd.DataFrame, device: str) -> None:
    header("Task", "Ten genes", "Size left open", "Its genes", *PEERS.values())
    figures, stops = [], []
    for name, theirs in peers.iterrows():
        task = corpus.prepared(str(name))
        (ten, _, stopped), (chosen, size, _) = out_of_fold(task, 10, device), out_of_fold(task, None, device)
        figures.append([ten, chosen, size, *theirs[list(PEERS)]])
        stops.append(stopped)
        row(name, *(f"{each:.3f}" for each in figures[-1]))
    # The constants were set on every other study, from the first.
    developed = pd.factorize(peers.index.str.split("/").str[1])[0] % 2 == 0
    for title, among in {"Mean": slice(None), "Developed on": developed, "The others": ~developed}.items():
        if len(chosen_rows := np.array(figures)[among]):
            row(f"{title} ({len(chosen_rows)})", *(f"{each:.3f}" for each in chosen_rows.mean(0)))
    print(f"\nA file of just the ten genes was stopped in {np.mean(stops):.1%} of the held-out folds.\n")


def speed(corpus: Corpus, peers: pd.DataFrame, device: str) -> None:
    header("Task", "Ten genes", "Size left open", "Guided", "cv.glmnet")
    models = [PanelClassifier(10, 0, device), PanelClassifier(None, 0, device), GuidedSubsetClassifier(0, device)]
    times = []
    for name in peers.index[::TIMED_EVERY]:
        task = corpus.prepared(name)
        X, y = task.expression.to_numpy(), task.class_numbers()
        times.append([cpu_seconds(partial(model.fit, X, y)) for model in models])
        times[-1].append(float(rscript("glmnet_reference.R", X, y)))
        row(name, *(f"{each:.3f} s" for each in times[-1]))
    row("Geometric mean", *(f"{geometric_mean(column):.3f} s" for column in np.transpose(times)))


def run(options: Options) -> None:
    corpus = Corpus.from_options(options)
    peers = corpus.peers("classes").set_index("cohort")[:: 14 if options.quick else 1]
    accuracy(corpus, peers, options.device)
    speed(corpus, peers, options.device)
