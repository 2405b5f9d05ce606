"""A whole cohort's separating sets, their test against shuffled labels, and both in words."""

import itertools
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
import torch

from cage_torch.folds import Stream, generator
from cage_torch.learners.experiment import Account, Context, Findings
from cage_torch.learners.matryoshka.experiment import MatryoshkaExperiment
from cage_torch.learners.matryoshka.search import Matryoshka, Search, decompose
from cage_torch.learners.matryoshka.signal import describe_sets, signal_structure
from cage_torch.significance import LEVEL, p_value
from cage_torch.threads import meanwhile
from cage_torch.wording import plural

MOST_GENES_LISTED = 500
MOST_VALUES_RESPELLED = 200_000


def find_sets(settings: MatryoshkaExperiment, context: Context) -> Findings:
    training = context.training
    search = Search(_as_written(context.table().values[:, context.compute.tensor(training.samples)]))
    signs = 2.0 * training.targets - 1
    # The search is one chain of steps, so the other cores meanwhile search under shuffled labels.
    first_sizes = partial(_first_sizes, settings, search.on_host(), context)
    with meanwhile(first_sizes, range(settings.shuffles + 1)) as by_shuffle:
        with context.console.progress("Genes placed in sets") as progress:
            found = decompose(
                search,
                signs,
                minimal=settings.minimal,
                max_sets=settings.max_sets,
                time_limit=settings.time_limit,
                progress=progress,
            )
        sizes = _sizes_table(by_shuffle, settings, context)

    def spell(positions: np.ndarray) -> str:
        return " ".join(context.genes[positions]) if len(positions) <= MOST_GENES_LISTED else "(all remaining genes)"

    sets, coefficients, scores = describe_sets(search, signs, found.hyperplanes, context.compute)
    components, structure = signal_structure(scores)
    by_set = pd.DataFrame(scores.T, columns=[f"SM{number + 1}" for number in range(len(scores))])
    roster = context.roster.iloc[training.samples].reset_index(drop=True)
    tables = {
        "trace": found.trace.assign(genes=found.trace["genes"].map(spell)),
        "null_sizes": sizes,
        "sets": sets.assign(genes=[spell(each) for each in found.sets]),
        "coefficients": coefficients.assign(gene=context.genes[coefficients["gene"].to_numpy(int)]),
        "components": components,
        "scores": pd.concat([roster, structure, by_set], axis=1),
    }
    return Findings(_account(settings, found, sizes, len(context.genes)), tables)


def _as_written(values: torch.Tensor) -> torch.Tensor:
    """Recover a small table's decimals from float32, whose rounding would break the ties that the MNM counts."""
    if values.numel() > MOST_VALUES_RESPELLED:
        return values
    return torch.from_numpy(values.cpu().numpy().astype(str).astype(float)).to(values.device)


def _first_sizes(settings: MatryoshkaExperiment, search: Search, context: Context, shuffle: int) -> list[int]:
    """The first sets' sizes under one labelling; shuffle 0 is the true one."""
    labels = context.training.targets
    if shuffle:
        labels = labels[context.permute(generator((context.seed, shuffle), Stream.PERMUTATION))]
    sets = search.sets(2.0 * labels - 1, settings.minimal) if len(set(labels)) == 2 else ()
    return [len(each.plane.genes) for each in itertools.islice(sets, settings.first_sets)]


def _sizes_table(by_shuffle: Iterable[list[int]], settings: MatryoshkaExperiment, context: Context) -> pd.DataFrame:
    """A set that cannot be found counts as one gene more than the cohort has."""
    rows = []
    with context.console.progress("Shuffling labels") as progress:
        for shuffle, sizes in enumerate(by_shuffle):
            padded = sizes + [len(context.genes) + 1] * (settings.first_sets - len(sizes))
            rows += [(shuffle, number + 1, size, number < len(sizes)) for number, size in enumerate(padded)]
            progress(shuffle, settings.shuffles)
    return pd.DataFrame(rows, columns=["shuffle", "set", "size", "found"])


def _account(settings: MatryoshkaExperiment, found: Matryoshka, sizes: pd.DataFrame, genes: int) -> Account:
    minimal = ", and reduced until no gene could be dropped" if settings.minimal else ""
    methods = [
        "Following Shinmura's Method2 (2019), we removed disjoint gene sets that each separate the classes, one after "
        f"another. Each was found by reweighted L1 linear programming on standardised genes{minimal}.",
        f"The mean size of the first {settings.first_sets} sets was compared with that under {settings.shuffles} "
        "shuffles of the labels, and their majority vote was taken as a classifier.",
    ]
    subject = "with the first sets voting, the"
    if not found.sets:
        headline = "Undecided whether any gene set separates the classes"
        if found.remainder_fit is not None and found.remainder_fit.lower_bound > 0:
            headline = "No gene set separates the classes"
        return Account(methods, subject, [_remainder(found)], headline)

    mean_sizes = sizes.groupby("shuffle")["size"].mean().to_numpy()
    true_size, shuffled = mean_sizes[0], mean_sizes[1:]
    p = p_value(-true_size, -shuffled)
    usual = float(np.median(shuffled))
    if usual > genes / settings.first_sets:
        chance = f"Shuffled labels usually give fewer than {plural(settings.first_sets, 'set')}"
    else:
        chance = (
            f"The first {settings.first_sets} have {true_size:.1f} genes on average, against {usual:.1f} under "
            "shuffled labels"
        )
    findings = [
        f"Found {plural(len(found.sets), 'disjoint separating set')}. {_remainder(found)}",
        f"{chance} (p = {p:.3g}, {settings.shuffles} shuffles).",
    ]
    smaller = p <= LEVEL
    headline = f"The separating sets are {'smaller' if smaller else 'no smaller'} than chance gives"
    return Account(methods, subject, findings, headline, convincing=smaller)


def _remainder(found: Matryoshka) -> str:
    fit, left = found.remainder_fit, plural(len(found.remainder), "gene")
    if fit is None:
        return f"The search was stopped there, with {left} left."
    if fit.mnm == 0:
        return f"The remaining {left} separate the classes too, but by a margin too small to count as a set."
    if fit.proven:
        return f"The minimum number of misclassifications (MNM) of the remaining {left} is {fit.mnm}."
    return f"The MNM of the remaining {left} is between {fit.lower_bound} and {fit.mnm}, and was not proven in time."
