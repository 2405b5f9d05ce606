"""The transform that brings raw counts or intensities to a log-like scale, one sample at a time."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError, pick
from cage_torch.model.depth import Reference, capped_total, plain_total
from cage_torch.naming import option
from cage_torch.quantiles import quantiles

KINDS = ("auto", "none", "log2", "asinh", "counts")
DEPTHS = ("total", "capped", "reference")
LARGEST_LOGGED = 50  # no logarithm of a measurement comes near this
FEWEST_GENES = 20  # with fewer, a sample's total is biology, not depth
LEAST_WHOLE = 0.2  # the share of whole numbers, below which values are not counts of reads
PRIOR_READS = 4
FLOOR_READS = 24
SURVEYED_GENES = 500


class Survey(NamedTuple):
    """Facts about each sample on its own, so that any training set can be judged without the rest."""

    low: np.ndarray
    peak: np.ndarray
    depth: np.ndarray  # of use only for counts
    typical: np.ndarray  # the median absolute value
    upper: np.ndarray  # its upper quartile
    zeros: np.ndarray  # the share of zeros
    whole: np.ndarray  # the share of whole numbers among the other values
    genes: int


def survey(expression: Tensor, compute: Compute) -> Survey:
    """Describe each row of [samples, genes], which are on the CPU."""
    genes = expression.shape[1]

    # Quantiles need a sort, so a few genes stand in. They are drawn at random: a stride may hit a pattern.
    few = torch.from_numpy(np.random.default_rng(0).permutation(genes)[:SURVEYED_GENES])

    def work(part: slice) -> Tensor:
        values = expression[part]
        present, filled, total = values.new_full((len(values),), genes), values, values.sum(1)
        if total.isnan().any():
            present, filled = present - values.isnan().count_nonzero(1), values.nan_to_num(0)
            total = filled.sum(1)
        nonzero = filled.sign().abs_().sum(1)  # several times faster than counting
        whole = 1 - filled.frac().abs_().ceil_().sum(1) / nonzero
        # Selecting the cap is slow, and only counts need it.
        depth = total if (whole < LEAST_WHOLE).all() else capped_total(values).to(values.dtype)
        typical, upper = torch.from_numpy(quantiles(values.index_select(1, few).abs_().numpy(), 0.5, 0.75))
        facts = [filled.amin(1), filled.amax(1), depth, typical, upper, 1 - nonzero / present, whole]
        return torch.stack(facts).nan_to_num(0)

    low, peak, depth, typical, upper, zeros, whole = torch.cat(
        compute.host.in_chunks(work, len(expression), 8 * genes), 1
    ).numpy()
    return Survey(low=low, peak=peak, depth=depth, typical=typical, upper=upper, zeros=zeros, whole=whole, genes=genes)


@dataclass(frozen=True)
class Transform:
    kind: str = "none"
    prior: float = 1.0  # for counts, what is added to the counts per million
    floor: float = 0.0  # for counts, the fewest counts per million that are told apart
    # For counts, "per million" of what: of all reads, of `capped_total`, or as the reference genes imply.
    depth: str = "total"
    reference: Reference | None = None  # with a capped total, it stands in for absent genes

    @classmethod
    def decide(cls, kind: str, facts: Survey, training: np.ndarray, labels: np.ndarray) -> "Transform":
        """Settle `auto`, and the constants for counts, from the training samples alone."""
        kind = pick(kind, KINDS, "transform")
        ordered = np.sort(np.array([facts.low, facts.peak, facts.typical, facts.zeros, facts.whole])[:, training])
        low, peak, typical, zeros, whole = ordered[:, len(training) // 2]
        if kind == "auto":
            unlogged = peak > LARGEST_LOGGED and peak > 3 * typical
            counted = (whole > 0.5 or zeros > 0.01) if unlogged else (whole > 0.9 and peak > 5)
            if low < 0:
                kind = "asinh" if unlogged else "none"
            elif counted and facts.genes >= FEWEST_GENES:
                kind = "counts"
            else:
                kind = "log2" if unlogged else "none"
        elif kind in ("log2", "counts") and low < 0:
            raise InputError(
                f"{option('data.transform', kind)} needs values of 0 or more, but most samples hold negative ones. "
                "Use asinh for unlogged intensities, or none for logged values."
            )
        if kind != "counts":
            return cls(kind)
        if whole < LEAST_WHOLE:  # TPM and FPKM say nothing of the number of reads.
            return cls(kind, depth="capped")
        depth = facts.depth[training].clip(1)
        one_read = 1e6 / np.quantile(depth, 0.1)  # in counts per million, in a shallow sample
        prior = _power_of_two(PRIOR_READS * one_read)
        if not _differs_by_class(np.log(depth), labels):
            return cls(kind, prior, depth="capped")
        # Dividing by depth does not hide it: faint genes are noisier, and more often zero, in shallow
        # samples, and a model will find that. So flatten them, though never much above the upper quartile.
        upper = np.median(facts.upper[training] / depth) * 1e6
        floor = _power_of_two(min(FLOOR_READS * one_read, max(upper, 2 * one_read)))
        return cls(kind, prior, floor, depth="capped")

    def with_reference(self, training: Tensor) -> "Transform":
        """Able to do without some genes, given the training samples' untransformed [samples, genes]."""
        if self.depth != "capped":
            return self
        return replace(self, reference=Reference.of(training.clamp(min=0)))

    def by_references(self, genes: Tensor, levels: Tensor) -> "Transform":
        """The same for counts whose depth these few genes give, which usually have these counts per million."""
        return replace(self, depth="reference", reference=Reference(genes, levels))

    @property
    def reference_genes(self) -> list[int]:
        """The few columns that depth is taken from, if it is."""
        return self.reference.genes.tolist() if self.depth == "reference" and self.reference is not None else []

    @property
    def needs_every_gene(self) -> bool:
        return self.kind == "counts" and self.reference is None

    @property
    def formula(self) -> str | None:
        counts = f"max(counts per million, {self.floor:.0f})" if self.floor else "counts per million"
        formulas = {"log2": "log2(x + 1)", "asinh": "asinh(x / 50)", "counts": f"log2({counts} + {self.prior:.0f})"}
        return formulas.get(self.kind)

    def __str__(self) -> str:
        if self.kind == "none":
            return "none (values used as they are)"
        purposes = {"log2": "unlogged values", "asinh": "unlogged intensities", "counts": "sequencing counts"}
        if self.depth == "reference":
            return f"{self.formula}, for sequencing counts, with their depth taken from the reference genes"
        return f"{self.formula}, for {purposes[self.kind]}" + (" whose depth differs by class" if self.floor else "")

    def __call__(self, values: Tensor) -> Tensor:
        """Transform [samples, genes]. No sample affects another, and NaN stays NaN."""
        if self.kind == "none":
            return values
        if self.kind == "asinh":
            return (values / 50).asinh_()
        values = values.clamp(min=0)
        if self.kind == "log2":
            return values.add_(1).log2_()
        values.mul_((1e6 / self._depth_of(values).clamp(min=1e-9)).to(values.dtype).unsqueeze(1))
        return values.clamp_(min=self.floor).add_(self.prior).log2_()

    def _depth_of(self, counts: Tensor) -> Tensor:
        if self.reference is None:
            return plain_total(counts) if self.depth == "total" else capped_total(counts)
        if self.depth == "reference":
            return self.reference.depth(counts)
        return capped_total(self.reference.completed(counts))


def _power_of_two(value: float) -> float:
    """Rounded up, so that similar training sets share one transform and so one batch."""
    return 2.0 ** max(0, math.ceil(math.log2(value)))


def _differs_by_class(log_depth: np.ndarray, labels: np.ndarray) -> bool:
    """Whether some class is sequenced a quarter more or less deeply than the rest, beyond chance."""
    for member in (labels == label for label in np.unique(labels)):
        if not member.all():
            gap = abs(log_depth[member].mean() - log_depth[~member].mean())
            if gap > max(math.log(1.25), 2.5 * log_depth.std() * (1 / member.sum() + 1 / (~member).sum()) ** 0.5):
                return True
    return False
