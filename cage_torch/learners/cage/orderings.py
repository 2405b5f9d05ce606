"""CAGE's five orderings of features, each learned from a training set alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.engine.design import measure
from cage_torch.engine.pca import Components
from cage_torch.engine.ranking import best_features
from cage_torch.learners.cage.principal import principal_components, to_genes
from cage_torch.learners.samples import Samples
from cage_torch.learners.training import Table, TrainingSet, logistic_problems

GENES = "ranked_genes"


class Orderings(NamedTuple):
    """The first features of each method in each training set. The first axes are [sets, methods, features]."""

    methods: Sequence[str]
    order: Tensor  # which genes or components they are
    values: Tensor  # [..., all samples], centred on the training set
    usable: Tensor  # false beyond the rank and for constant genes
    explained: Tensor  # a component's share of the variance
    duals: Tensor  # [..., training samples], the mix of those that a component's direction is
    gene_means: Tensor  # [sets, features], of the ranked genes

    def on_genes(
        self, table: Table, sets: Sequence[TrainingSet], numbers: Tensor, method: int, coef: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """These sets' scores on one method's features, as Σ coef·(gene − centre): the genes, coef and centre."""
        if self.methods[method] == GENES:
            return self.order[numbers, method], coef, self.gene_means[numbers]
        samples = Samples.of([each.samples for each in sets], table.compute)
        duals = coef.unsqueeze(1) @ self.duals[numbers, method, :, : samples.width]
        coef, centre = to_genes(table, samples, duals, scaled=_is_scaled(self.methods[method]))
        return torch.arange(coef.shape[1], device=coef.device).expand_as(coef), coef, centre


def orderings(table: Table, sets: Sequence[TrainingSet], methods: Sequence[str], most: int) -> Orderings:
    """For each training set, up to `most` features by each method."""
    shape, samples = (len(sets), len(methods), most), Samples.of([each.samples for each in sets], table.compute)
    zeros = partial(table.values.new_zeros, dtype=torch.float64)
    found = Orderings(
        methods,
        order=zeros(shape, dtype=torch.int64),
        values=zeros(*shape, table.values.shape[1]),
        usable=zeros(shape, dtype=torch.bool),
        explained=zeros(shape),
        duals=zeros(*shape, samples.width),
        gene_means=zeros(len(sets), most),
    )
    if GENES in methods:
        _order_genes(found, table, sets)
    if set(methods) - {GENES}:
        each = 24 * table.values.numel() + 64 * samples.width * min(samples.width, len(table.values))
        table.compute.in_chunks(partial(_order_components, found, table, sets, samples), len(sets), each, caches=np.inf)
    return found


def _is_scaled(method: str) -> bool:
    return method.endswith("correlation_pcs")


def _ranked(table: Table, sets: Sequence[TrainingSet], features: int, most: int) -> Tensor:
    """Each set's best features, of a table that holds those of all the sets or each one's in turn."""
    none = torch.empty(len(sets), 0, 1, dtype=torch.int64, device=table.compute.device)
    return best_features(logistic_problems(table, sets, none, 0), features, most, table.compute)


def _order_genes(found: Orderings, table: Table, sets: Sequence[TrainingSet]) -> None:
    genes = _ranked(table, sets, len(table.values), found.order.shape[2])
    chosen = logistic_problems(table, sets, genes.unsqueeze(1), 0)
    mean, sd = measure(chosen, genes, chosen.owner)
    at = slice(None), found.methods.index(GENES)
    found.order[at], found.usable[at], found.gene_means[:] = genes, sd > 0, mean
    found.values[at] = (table.values[genes].double() - mean.unsqueeze(2)).nan_to_num_(0)


def _order_components(
    found: Orderings, table: Table, sets: Sequence[TrainingSet], samples: Samples, part: slice
) -> None:
    methods, most, samples = [each for each in found.methods if each != GENES], found.order.shape[2], samples[part]
    by_scaling = principal_components(table, samples, sorted({_is_scaled(each) for each in methods}))
    count = by_scaling[_is_scaled(methods[0])].found.singular.shape[1]
    orders = dict.fromkeys(
        methods, torch.arange(min(most, count), device=table.compute.device).expand(len(samples), -1)
    )
    if ranked := [each for each in methods if each.startswith("ranked")]:
        scores = torch.cat([by_scaling[_is_scaled(each)].found.scores for each in ranked])
        local = [replace(each, samples=np.arange(len(each.samples))) for each in sets[part]]
        best = _ranked(Table(scores.flatten(0, 1), table.compute), local * len(ranked), count, most)
        orders.update(zip(ranked, best.chunk(len(ranked)), strict=True))

    for method, order in orders.items():
        (singular, scores), project = by_scaling[_is_scaled(method)]
        first = Components(singular.gather(1, order), scores.take_along_dim(order.unsqueeze(2), 1))
        explained = first.singular.square() / singular.square().sum(1, keepdim=True)
        duals, at = first.duals(), (part, found.methods.index(method), slice(order.shape[1]))
        found.order[at], found.explained[at], found.usable[at] = order, explained, explained > 0
        found.values[at], found.duals[at][..., : samples.width] = project(duals), duals
