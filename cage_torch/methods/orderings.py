"""CAGE's five orderings of features, each learned from a training set alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import allocate
from cage_torch.methods.training import Table, TrainingSet, padded, pose
from cage_torch.solvers.pca import Components, centre_, decompose
from cage_torch.solvers.ranking import best_features

METHODS = (
    "ranked_genes",
    "covariance_pcs",
    "ranked_covariance_pcs",
    "correlation_pcs",
    "ranked_correlation_pcs",
)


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


def _ranked(table: Table, sets: Sequence[TrainingSet], rows: Tensor, most: int) -> Tensor:
    """The best of `rows`, which is [sets, features], as positions in it."""
    return best_features(pose(table, sets, rows.unsqueeze(2), 0), most, table.compute)


def _ranked_genes(table: Table, sets: Sequence[TrainingSet], most: int) -> list[Ordering]:
    compute, results = table.compute, []
    every_gene = torch.arange(len(table.values), device=compute.device)[None]
    for each in sets:
        (genes,) = _ranked(table, [each], every_gene, most)
        values = table.values[genes].double()
        mean, spread = centre_(values[None, :, compute.tensor(each.samples)])
        values = (values - mean.mT).nan_to_num_(0)
        identity = torch.eye(len(genes), dtype=torch.float64, device=compute.device)
        results.append(Ordering(genes, values, spread[0] > 0, genes, mean[0], identity))
    return results


def _components(
    table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], most: int
) -> list[dict[str, Ordering]]:
    compute, (genes, samples) = table.compute, table.values.shape
    columns, real = padded([each.samples for each in sets])
    centred = allocate((len(sets), genes, columns.shape[1]), torch.float64, compute.device)
    for matrix, chosen in zip(centred, compute.tensor(columns), strict=True):
        matrix.copy_(table.values.index_select(1, chosen))
    mean, spread = centre_(centred, None if real.all() else compute.tensor(real), missing=table.missing)
    everyone = allocate((len(sets), genes, samples), torch.float64, compute.device)
    torch.sub(table.values, mean.unsqueeze(2), out=everyone)
    if table.missing:
        everyone.nan_to_num_(0)
    every_gene = torch.arange(genes, device=compute.device)
    results: list[dict[str, Ordering]] = [{} for _ in sets]

    for kind in ("covariance_pcs", "correlation_pcs"):
        if not (wanted := [method for method in methods if method.endswith(kind)]):
            continue
        weight = torch.ones_like(spread)
        if kind == "correlation_pcs":
            weight = torch.where(spread > 0, 1 / spread, 0)
            centred *= weight.unsqueeze(2)
        found = decompose(centred)
        rows = torch.arange(found.singular.numel(), device=compute.device).view(found.singular.shape)
        for method in wanted:
            order = (rows - rows[:, :1])[:, :most]
            if method.startswith("ranked"):
                local = [replace(each, samples=np.arange(len(each.samples))) for each in sets]
                order = _ranked(Table(found.scores.flatten(0, 1), compute), local, rows, most)
            first = Components(*(part.flatten(0, 1)[order + rows[:, :1]] for part in found))
            loadings = first.loadings(centred).mul_(weight.unsqueeze(1))
            for n, values in enumerate(loadings @ everyone):
                explained = first.singular[n].square() / found.singular[n].square().sum()
                results[n][method] = Ordering(
                    order[n], values, explained > 0, every_gene, mean[n], loadings[n], explained
                )
    return results
