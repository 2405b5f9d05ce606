"""Joining several cohorts, or a validation cohort and the training one, on the genes that all of them have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.gene_ids import match_genes
from cage_torch.errors import InputError, folded, some
from cage_torch.naming import option
from cage_torch.study.dataset import Parts

COHORT_COLUMN = "cohort"
FEWEST_SHARED = 20  # or half of the shorter list


def pool(cohorts: Mapping[str, Cohort]) -> tuple[Cohort, Parts]:
    """The cohorts as one, with each sample's in the column `COHORT_COLUMN`. The first one's gene IDs are kept."""
    named = []
    for name, cohort in cohorts.items():
        samples = cohort.samples.rename(columns=lambda each: f"own {each}" if folded(each) == COHORT_COLUMN else each)
        notes = tuple(f"{name}: {note}" for note in cohort.notes)
        named.append(
            replace(cohort, samples=samples.assign(**{COHORT_COLUMN: name}), origin={"name": name}, notes=notes)
        )
    ids = pd.Index(np.concatenate([cohort.samples.index for cohort in named]))
    repeated = ids[ids.duplicated()]
    stacked = _stack([_marked(cohort, repeated, cohort.name) for cohort in named])
    sources = ", ".join(filter(None, (cohort.origin.get("source") for cohort in cohorts.values())))
    source = np.repeat(np.arange(len(named)), [len(cohort.samples) for cohort in named])
    origin = {"name": " + ".join(cohorts) if len(cohorts) <= 3 else f"{len(cohorts)} cohorts", "source": sources}
    return replace(stacked, origin=origin), Parts(np.zeros(len(ids), bool), source, ids)


def append_validation(cohort: Cohort, parts: Parts, second: Cohort, columns: Mapping[str, str]) -> tuple[Cohort, Parts]:
    """Both cohorts, and which samples are the second's. `columns` are the outcome's, with their names in the second."""
    if second.samples.shape[1] == 0 and not second.genes.isin(columns.values()).any():
        raise InputError(
            f"The validation cohort, {second.name}, has no labels. Give its sample sheet in "
            f"{option('validation.samples')}."
        )
    found = {}
    for name, its_name in columns.items():
        second, its_name = second.with_column(its_name, "label column in the validation cohort named")
        found[name] = second.samples[its_name]
    others = second.samples.drop(columns=[name for name in second.samples if folded(name) in map(folded, columns)])
    notes = tuple(f"Validation cohort: {note}" for note in second.notes)
    second = replace(second, samples=others.assign(**found), notes=notes)
    count = len(second.samples)
    return _stack([cohort, _marked(second, cohort.samples.index, "validation")]), Parts(
        validation=np.append(parts.validation, np.ones(count, bool)),
        source=np.append(parts.source, np.full(count, parts.source.max() + 1)),
        ids=parts.ids.append(second.samples.index),
    )


def _marked(cohort: Cohort, taken: pd.Index, mark: str) -> Cohort:
    """With a mark on those of its sample IDs that another cohort has too."""
    taken_ids = set(taken)
    return replace(cohort, samples=cohort.samples.rename(index=lambda id: f"{id} ({mark})" if id in taken_ids else id))


def _stack(cohorts: Sequence[Cohort]) -> Cohort:
    first, notes = cohorts[0], [note for cohort in cohorts for note in cohort.notes]
    positions, shared = [np.arange(len(first.genes))], np.ones(len(first.genes), bool)
    for other in cohorts[1:]:
        match = match_genes(first.genes, other.genes)
        lacking = shared & (match.position < 0)
        shared &= ~lacking
        if shared.sum() < min(FEWEST_SHARED, len(first.genes) / 2, len(other.genes) / 2):
            raise InputError(
                f"Only {shared.sum():,} of the {len(shared):,} genes of {first.name} ({some(first.genes, 3)}) are in "
                f"{other.name} ({some(other.genes, 3)}){' and the others' * (len(positions) > 1)}. Human symbols, "
                "Entrez and Ensembl IDs are matched. For another kind of gene ID, such as probes, give a table in "
                f"{option('data.gene_map')}."
            )
        positions.append(match.position)
        if match.note:
            notes.append(f"{other.name}: {match.note}")
        if lacking.any():
            notes.append(f"Left out {lacking.sum():,} genes that {other.name} lacks: {some(first.genes[lacking], 5)}.")

    spelling: dict[str, str] = {}
    annotations = [
        cohort.samples.rename(columns=lambda name: spelling.setdefault(folded(name), name)).astype(object)
        for cohort in cohorts
    ]
    values = [cohort.take_genes(position[shared]).values for cohort, position in zip(cohorts, positions, strict=True)]
    return Cohort(np.concatenate(values), first.genes[shared], pd.concat(annotations), first.origin, tuple(notes))
