"""CAGE's five orderings of features, each learned from a training set alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import allocate
from cage_torch.engine.design import measure
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.engine.pca import Components, decompose
from cage_torch.engine.ranking import best_features
from cage_torch.learners.training import Table, TrainingSet, logistic_problems, padded


@dataclass(frozen=True, eq=False)
class Ordering:
    """The first features of one method in one training set. Each is Σ loading·(gene − centre)."""

    order: Tensor  # [features], which genes or components they are
    values: Tensor  # [features, all samples]
    usable: Tensor  # [features], false beyond the rank and for constant genes
    genes: Tensor  # [involved genes]
    centre: Tensor  # [involved genes]
    loadings: Tensor  # [features, involved genes]
    explained: Tensor | None = None  # [features], each component's share of the variance


def orderings(
    table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], most: int
) -> list[dict[str, Ordering]]:
    """For each training set, up to `most` features by each method."""
    found: list[dict[str, Ordering]] = [{} for _ in sets]
    if "ranked_genes" in methods:
        for result, ordering in zip(found, _ranked_genes(table, sets, most), strict=True):
            result["ranked_genes"] = ordering

    def work(part: slice) -> None:
        for result, more in zip(found[part], _components(table, sets[part], methods, most), strict=True):
            result.update(more)

    if any(method.endswith("pcs") for method in methods):
        table.compute.in_chunks(work, len(sets), 24 * table.values.numel(), reread=False)
    return found


def _ranked(table: Table, sets: Sequence[TrainingSet], features: int, most: int) -> Tensor:
    """Each set's best features, of a table that holds those of all the sets or each one's in turn."""
    none = torch.empty(len(sets), 0, 1, dtype=torch.int64, device=table.compute.device)
    return best_features(logistic_problems(table, sets, none, 0), features, most, table.compute)


def _ranked_genes(table: Table, sets: Sequence[TrainingSet], most: int) -> list[Ordering]:
    compute, genes = table.compute, _ranked(table, sets, len(table.values), most)
    chosen = logistic_problems(table, sets, genes.unsqueeze(1), 0)
    mean, sd = measure(chosen, genes, chosen.owner)
    values = (table.values[genes].double() - mean.unsqueeze(2)).nan_to_num_(0)
    identity = torch.eye(genes.shape[1], dtype=torch.float64, device=compute.device)
    return [Ordering(*each, identity) for each in zip(genes, values, sd > 0, genes, mean, strict=True)]


def _components(
    table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], most: int
) -> list[dict[str, Ordering]]:
    compute, (genes, samples) = table.compute, table.values.shape
    columns, real = padded([each.samples for each in sets])
    centred = allocate((len(sets), genes, columns.shape[1]), torch.float64, compute.device)
    for matrix, chosen in zip(centred, compute.tensor(columns), strict=True):
        matrix.copy_(table.values.index_select(1, chosen))
    mean, sd = centre_(centred, None if real.all() else compute.tensor(real), missing=table.missing)
    everyone = allocate((len(sets), genes, samples), torch.float64, compute.device)
    torch.sub(table.values, mean.unsqueeze(2), out=everyone)
    if table.missing:
        everyone.nan_to_num_(0)
    every_gene = torch.arange(genes, device=compute.device)
    results: list[dict[str, Ordering]] = [{} for _ in sets]

    for kind in ("covariance_pcs", "correlation_pcs"):
        wanted = [method for method in methods if method.endswith(kind)]
        if not wanted:
            continue
        weight = torch.ones_like(sd)
        if kind == "correlation_pcs":
            weight = inverse_of(sd)
            centred *= weight.unsqueeze(2)
        found = decompose(centred)
        rows = torch.arange(found.singular.numel(), device=compute.device).view(found.singular.shape)
        for method in wanted:
            order = (rows - rows[:, :1])[:, :most]
            if method.startswith("ranked"):
                local = [replace(each, samples=np.arange(len(each.samples))) for each in sets]
                order = _ranked(Table(found.scores.flatten(0, 1), compute), local, rows.shape[1], most)
            first = Components(*(part.flatten(0, 1)[order + rows[:, :1]] for part in found))
            loadings = first.loadings(centred).mul_(weight.unsqueeze(1))
            explained = first.singular.square() / found.singular.square().sum(1, keepdim=True)
            usable = explained > 0
            for n, values in enumerate(loadings @ everyone):
                results[n][method] = Ordering(
                    order=order[n],
                    values=values,
                    usable=usable[n],
                    genes=every_gene,
                    centre=mean[n],
                    loadings=loadings[n],
                    explained=explained[n],
                )
    return results
