"""BFGS on the CPU: Numba compiles `bfgs.minimise` over `kernels`, and each thread takes one problem at a time.

A problem's design is gathered into its thread's own buffer, where it stays in the core's cache. So its
answer depends neither on the rest of its batch nor on the number of threads.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy import float32, ndarray
from torch import Tensor

from cage_torch.engine import bfgs, jit, kernels, losses, single
from cage_torch.engine.design import Design, Problems
from cage_torch.engine.kernels import gather_rows, measure_rows
from cage_torch.engine.moments import sd_of
from cage_torch.threads import stop_if_abandoned

# Entries of the designs that are worth a thread's start, and the most that it takes between interruptions.
LEAST_WORK, MOST_WORK = 100_000, 20_000_000
# Below this standardised penalty, float32 may reach an optimum that the gradient alone cannot prove.
WEAK_PENALTY = 0.1
# Up to this many times a set's samples, it is quicker to weigh a whole row than to pick from it.
WHOLE_ROW = 2


def solve(design: Design) -> tuple[Tensor, Tensor]:
    """As `bfgs.solve`."""
    problems, begun = design.problems, bfgs.start(design)
    solved = torch.empty_like(design.owner, dtype=torch.bool)
    by_problem = design.subsets, design.owner, design.centre.double(), design.inverse_scale.double(), *begun, solved
    loss = design.owner.new_full((len(problems.labels),), problems.loss.number)
    by_set = loss, problems.labels.float(), problems.all_weights.float()
    _share("rehearse" if _worth_rehearsing(problems) else "solve", problems, *by_set, by_problem=by_problem)
    if not solved.all() and not isinstance(problems.loss, losses.Cox):
        doubted = ~solved & (begun.penalty[:, :-1].amin(1) < WEAK_PENALTY)
        if doubted.any():
            again = tuple(each[doubted] for each in by_problem)
            _share("prove", problems, *by_set, by_problem=again)
            solved[doubted] = again[-1]
    return begun.coef, bfgs.status_of(solved)


def _worth_rehearsing(problems: Problems) -> bool:
    features, samples = problems.subsets.shape[1], problems.labels.shape[1]
    large = features * samples >= single.LEAST_REHEARSED and samples >= 4 * features
    return large and isinstance(problems.loss, losses.Logistic)


def measure(problems: Problems, subsets: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
    """As `design.measure`."""
    mean, mean_square = subsets.new_empty(2, *subsets.shape, dtype=torch.float64)
    weights, width = problems.all_weights.double(), problems.table.shape[1]
    counts = weights.count_nonzero(1)[owner].unsqueeze(1)
    if problems.columns is not None and width <= WHOLE_ROW * weights.shape[1]:
        weights = weights.new_zeros(len(weights), width).scatter_add_(1, problems.columns, weights)
        problems = replace(problems, columns=None)
    _share("measure", problems, weights, by_problem=(subsets, owner, mean, mean_square))
    return mean, sd_of(mean, mean_square, counts)


def bytes_each(problems: Problems) -> int:
    """A problem's working memory, which holds a few numbers a feature, its share of the sets, and no design."""
    return 64 * (problems.subsets.shape[1] + 2) + 32 * problems.labels.numel() // len(problems.subsets)


def _share(name: str, problems: Problems, *by_set: Tensor, by_problem: tuple[Tensor, ...]) -> None:
    """Call an entry point on runs of problems, in as many threads as PyTorch may use."""
    samples, table = problems.labels.shape[1], problems.table.numpy()
    columns = np.empty((len(problems.labels), 0)) if problems.columns is None else problems.columns.numpy()
    # The table goes in the place for its precision, beside an empty one, so that one compilation serves both.
    arrays = [table, np.empty((0, 0))] if table.dtype == float32 else [np.empty((0, 0), float32), table]
    arrays += [
        np.ascontiguousarray(columns, np.uint64),
        *(each.contiguous().numpy() for each in (*by_set, *by_problem)),
    ]
    work = _entry_points()[name]
    work(0, 0, *arrays)  # With no problems, this only compiles or loads it.
    count, size = len(by_problem[0]), by_problem[0].numel() * samples
    threads = max(1, min(torch.get_num_threads(), count, size // LEAST_WORK))
    runs = 1 if threads == 1 else min(8 * threads, size // LEAST_WORK // threads * threads)
    edges = np.linspace(0, count, min(count, max(runs, size // MOST_WORK)) + 1).astype(int).tolist()

    def run(start: int, stop: int) -> None:
        work(start, stop, *arrays)

    with ThreadPoolExecutor(threads) as pool:
        for _ in (map if threads == 1 else pool.map)(run, edges[:-1], edges[1:]):
            stop_if_abandoned()


@cache
def _entry_points() -> dict[str, Callable[..., int]]:
    # Numba's cache notices a change to this file, or to a closure's contents, but to no other file.
    modules = bfgs, jit, kernels, losses, single
    sources = hashlib.sha256(b"".join(Path(str(each.__file__)).read_bytes() for each in modules)).hexdigest()
    stamp = int(sources[:15], 16)

    def each(task: Callable[[single.Problem, ndarray], bool]) -> Callable[..., int]:
        def run_each(
            start: int,
            stop: int,
            narrow: ndarray,
            wide: ndarray,
            columns: ndarray,
            loss: ndarray,
            labels: ndarray,
            weights: ndarray,
            subsets: ndarray,
            owner: ndarray,
            centre: ndarray,
            inverse_scale: ndarray,
            penalty: ndarray,
            diagonal: ndarray,
            error_weights: ndarray,
            coef: ndarray,
            solved: ndarray,
        ) -> int:
            features, samples = subsets.shape[1], labels.shape[1]
            # Padding has no weight and no data, and spares every loop its remainder.
            matrix = np.zeros((features // 4 * 4 + 4, (samples + 7) // 8 * 8), float32)
            by_sample, by_feature = (
                np.zeros((2, matrix.shape[1]), float32),
                np.zeros((4, features // 8 * 8 + 8), float32),
            )
            for i in range(samples):
                matrix[features, i] = 1
            for n in range(start, stop):
                if len(wide):
                    gather_rows(matrix, wide, subsets[n], columns[owner[n]], samples, centre[n], inverse_scale[n])
                else:
                    gather_rows(matrix, narrow, subsets[n], columns[owner[n]], samples, centre[n], inverse_scale[n])
                for i in range(samples):
                    by_sample[0, i], by_sample[1, i] = labels[owner[n], i], weights[owner[n], i]
                for k in range(features + 1):
                    by_feature[0, k], by_feature[1, k] = penalty[n, k], diagonal[n, k]
                    by_feature[2, k], by_feature[3, k] = error_weights[n, k], coef[n, k]
                for k in range(features + 1, by_feature.shape[1]):
                    by_feature[3, k] = 0  # A problem that was lost leaves NaN here.
                vectors = by_sample[0], by_sample[1], by_feature[0], by_feature[1], by_feature[2]
                solved[n] = task(single.Problem(loss[owner[n]], features + 1, matrix, *vectors), by_feature[3])
                for k in range(features + 1):
                    coef[n, k] = by_feature[3, k]
            return stamp

        return run_each

    def measure_each(
        start: int,
        stop: int,
        narrow: ndarray,
        wide: ndarray,
        columns: ndarray,
        weights: ndarray,
        subsets: ndarray,
        owner: ndarray,
        mean: ndarray,
        mean_square: ndarray,
    ) -> int:
        for n in range(start, stop):
            if len(wide):
                measure_rows(mean[n], mean_square[n], wide, subsets[n], columns[owner[n]], weights[owner[n]])
            else:
                measure_rows(mean[n], mean_square[n], narrow, subsets[n], columns[owner[n]], weights[owner[n]])
        return stamp

    # Each is compiled on first use, so that a run waits only for what it needs.
    tasks = {"solve": single.solve, "rehearse": single.rehearse_and_solve, "prove": single.prove}
    return {name: jit.entry_point(each(task)) for name, task in tasks.items()} | {
        "measure": jit.entry_point(measure_each)
    }
