"""The principal components of many training sets, and where every sample lies on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.engine.algebra import gram
from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.engine.pca import Components, decompose, of_kernel
from cage_torch.learners.samples import Samples, of_samples
from cage_torch.learners.training import Table

# Projecting by way of the genes costs about this many more rows of a kernel would.
DETOUR = 160


class Principal(NamedTuple):
    found: Components
    project: Callable[[Tensor], Tensor]  # from components' duals to their [sets, components, all samples]


class _Centred(NamedTuple):
    """Some genes, less each set's training mean. A missing value is zero."""

    training: Tensor  # [sets, genes, training samples]
    mean: Tensor  # [sets, genes, 1]
    inverse_sd: Tensor

    @classmethod
    def of(cls, table: Table, samples: Samples, genes: slice = slice(None)) -> "_Centred":
        training = of_samples(table.values[genes], samples.columns).double()
        mean, sd = centre_(training, samples.weights, missing=table.missing)
        return cls(training, mean.unsqueeze(2), inverse_of(sd).unsqueeze(2))

    def everyone(self, table: Table, genes: slice = slice(None)) -> Tensor:
        values = table.values[genes].double() - self.mean
        return values.nan_to_num_(0) if table.missing else values

    def rounding(self, table: Table, *, scaled: bool) -> Tensor:
        """[sets, 1]: a squared singular value up to this may come of the table's own rounding."""
        levels = self.mean * self.inverse_sd if scaled else self.mean
        return levels.square().sum(1) * torch.finfo(table.values.dtype).eps ** 2

    def loadings(self, duals: Tensor, *, scaled: bool) -> Tensor:
        """[sets, components, genes], for genes in their own units."""
        loadings = duals @ self.training.mT
        return loadings.mul_(self.inverse_sd.mT).mul_(self.inverse_sd.mT) if scaled else loadings


def principal_components(table: Table, samples: Samples, scalings: Sequence[bool]) -> dict[bool, Principal]:
    """Of the covariance, if not scaled, and of the correlation, if so."""
    genes, everyone = table.values.shape
    if genes >= samples.width and everyone**2 <= samples.width**2 + DETOUR * (samples.width + everyone):
        return _by_kernel(table, samples, scalings)
    centred = _Centred.of(table, samples)
    values = centred.everyone(table)

    def project(scaled: bool, duals: Tensor) -> Tensor:
        return centred.loadings(duals, scaled=scaled) @ values

    def components(scaled: bool) -> Components:
        found = decompose(centred.training * centred.inverse_sd if scaled else centred.training)
        return _above(found, centred.rounding(table, scaled=scaled))

    return {scaled: Principal(components(scaled), partial(project, scaled)) for scaled in scalings}


def _by_kernel(table: Table, samples: Samples, scalings: Sequence[bool]) -> dict[bool, Principal]:
    """From every sample's inner products with the training samples, for which one pass over the genes is enough."""
    genes, everyone = table.values.shape
    inner = table.values.new_empty(len(scalings), len(samples), everyone, everyone, dtype=torch.float64)
    rounding = inner.new_empty(len(scalings), len(samples), 1)

    def work(some: slice, part: slice) -> None:
        centred = _Centred.of(table, samples[some], part)
        values = centred.everyone(table, part)
        products = [gram((values * centred.inverse_sd if scaled else values).mT) for scaled in scalings]
        roundings = torch.stack([centred.rounding(table, scaled=scaled) for scaled in scalings])
        if part.start == 0:  # A chunk that ran out of memory starts again.
            inner[:, some], rounding[:, some] = 0, 0
        inner[:, some] += torch.stack(products)
        rounding[:, some] += roundings

    table.compute.in_blocks(work, len(samples), genes, 40 * everyone)
    found, real = {}, samples.real.unsqueeze(1)
    for scaled, of_all, floor in zip(scalings, inner, rounding, strict=True):
        with_training = of_samples(of_all, samples.columns).masked_fill_(~real, 0).mT
        kernel = of_samples(with_training, samples.columns).masked_fill_(~real, 0)
        found[scaled] = Principal(_above(of_kernel(kernel), floor), partial(torch.bmm, mat2=with_training))
    return found


def _above(found: Components, floor: Tensor) -> Components:
    """Centring by batch leaves directions in which only rounding varies. Fitted to, they would give wild scores."""
    kept = found.singular.square() > floor
    return Components(found.singular * kept, found.scores * kept.unsqueeze(2))


def to_genes(table: Table, samples: Samples, duals: Tensor, *, scaled: bool) -> tuple[Tensor, Tensor]:
    """One direction for each set, [sets, 1, samples], as every gene's coefficient and centre, [sets, genes]."""
    coef, centre = duals.new_empty(2, len(samples), len(table.values))

    def work(some: slice, part: slice) -> None:
        own = samples[some]
        centred = _Centred.of(table, own, part)
        coef[some, part] = centred.loadings(duals[some, :, : own.width], scaled=scaled)[:, 0]
        centre[some, part] = centred.mean[..., 0]

    table.compute.in_blocks(work, len(samples), len(table.values), 20 * samples.width)
    return coef, centre
