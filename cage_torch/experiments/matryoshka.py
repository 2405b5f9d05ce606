"""Matryoshka: split the genes into separating sets, then ask whether that is more than chance gives."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch.errors import InputError, require_count
from cage_torch.evaluation.evaluate import Contender, Evaluator, Progress
from cage_torch.evaluation.intervals import p_value
from cage_torch.evaluation.splits import permute
from cage_torch.experiments.console import Console
from cage_torch.experiments.study import Study, evaluate_and_fit
from cage_torch.folds import Stream, generator
from cage_torch.io.results import Results

MOST_GENES_LISTED = 500
MOST_VALUES_RESPELLED = 200_000


@dataclass
class MatryoshkaStudy(Study):
    name = "matryoshka"

    minimal: bool = False
    max_sets: int | None = None
    first_sets: int = 5
    shuffles: int = 39
    time_limit: float = 10.0

    def run(self, evaluator: Evaluator, console: Console) -> Results:
        from cage_torch.methods.method2 import Search, Vote, decompose
        from cage_torch.methods.signal import describe_sets, signal_structure

        require_count("model.first_sets", self.first_sets)
        require_count("model.shuffles", self.shuffles, 19)
        if evaluator.plan.shards > 1:
            raise InputError("The Matryoshka search is one sequence of sets, so it cannot be sharded.")
        task, genes = evaluator.task, evaluator.task.cohort.genes
        signs = 2.0 * task.labels[task.training] - 1
        search = Search(_as_written(evaluator.table().values[:, evaluator.compute.tensor(task.training)]))
        with console.progress("Genes placed in sets") as progress:
            found = decompose(search, signs, self.minimal, self.max_sets, self.time_limit, progress)
        with console.progress("Shuffling labels") as progress:
            sizes = self._sizes_under_shuffles(search, evaluator, progress)
        vote = Contender("vote", Vote(self.first_sets, self.minimal), {}, 1)
        results = evaluate_and_fit(evaluator, [vote], console, save=False)

        def spell(positions: np.ndarray) -> str:
            return " ".join(genes[positions]) if len(positions) <= MOST_GENES_LISTED else "(all remaining genes)"

        results.tables |= {
            "trace": found.trace.assign(genes=found.trace["genes"].map(spell)),
            "null_sizes": sizes,
        }
        sets, coefficients, scores = describe_sets(search, signs, found.hyperplanes, evaluator.compute)
        components, samples = signal_structure(scores)
        results.tables["sets"] = sets.assign(genes=[spell(each) for each in found.sets])
        results.tables["coefficients"] = coefficients.assign(gene=genes[coefficients["gene"].to_numpy(int)])
        results.tables["components"] = components
        by_set = pd.DataFrame(scores.T, columns=[f"SM{number + 1}" for number in range(len(scores))])
        results.tables["scores"] = pd.concat(
            [task.roster().iloc[task.training].reset_index(drop=True), samples, by_set], axis=1
        )

        means = sizes.groupby("shuffle")["size"].mean().to_numpy()
        rest = found.remainder_fit
        results.facts["matryoshka"] = {
            "sets": len(found.sets),
            "remaining_genes": len(found.remainder),
            "remainder": rest and {"mnm": rest.mnm, "lower_bound": rest.lower_bound, "proven": rest.proven},
            "mean_size": means[0],
            "shuffled_mean_size": float(np.median(means[1:])),
            "p_value": p_value(-means[0], -means[1:]),
        }
        return results

    def _sizes_under_shuffles(self, search: Any, evaluator: Evaluator, progress: Progress) -> pd.DataFrame:
        """The first sets' sizes for each labelling; shuffle 0 is the true one.

        A set that cannot be found counts as one gene more than the cohort has.
        """
        task, rows = evaluator.task, []
        labels, groups, patients = (values[task.training] for values in (task.labels, task.groups, task.patients))
        for shuffle in range(self.shuffles + 1):
            rng = generator((evaluator.seed, shuffle), Stream.PERMUTATION)
            shuffled = labels[permute(labels, groups, patients, rng)] if shuffle else labels
            sets = search.sets(2.0 * shuffled - 1, self.minimal) if shuffled.any() and not shuffled.all() else ()
            sizes = [len(each.plane.genes) for each in itertools.islice(sets, self.first_sets)]
            padded = sizes + [len(task.cohort.genes) + 1] * (self.first_sets - len(sizes))
            rows += [(shuffle, number + 1, size, number < len(sizes)) for number, size in enumerate(padded)]
            progress(shuffle, self.shuffles)
        return pd.DataFrame(rows, columns=["shuffle", "set", "size", "found"])


def _as_written(values: torch.Tensor) -> torch.Tensor:
    """Recover a small table's decimals from float32, whose rounding would break the ties that the MNM counts."""
    if values.numel() > MOST_VALUES_RESPELLED:
        return values
    return torch.from_numpy(values.cpu().numpy().astype(str).astype(float)).to(values.device)
