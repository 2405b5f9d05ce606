"""A cohort: an expression matrix, what is known of its samples, and where it came from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import require_one_value
from cage_torch.cohort.gene_ids import match_genes
from cage_torch.errors import InputError, folded, pick, some
from cage_torch.naming import option

if TYPE_CHECKING:
    from torch import Tensor

MAX_SAMPLES = 200_000
MAX_GENES = 2_000_000
MAX_VALUES = 2_000_000_000


@dataclass(frozen=True, eq=False, init=False)
class Cohort:
    """An expression matrix with its gene IDs and sample annotations. `read_cohort` makes one from files.

    Attributes:
        values: [samples, genes], as in the file, with NaN where a value is missing.
        expression: the same memory, as a tensor.
        genes: the gene IDs.
        samples: the annotations, indexed by sample ID.
        origin: the cohort's `name` and, where known, its `source`, its `sha256` and whether it is `simulated`.
        notes: what the reader decided, changed or left out.

    Example:
        >>> from cage_torch import load_leukemia
        >>> load_leukemia().to_frame().shape
        (128, 12625)
    """

    values: np.ndarray
    genes: pd.Index
    samples: pd.DataFrame
    origin: dict[str, Any]
    notes: tuple[str, ...]

    def __init__(
        self,
        expression: "np.ndarray | Tensor | None" = None,
        genes: pd.Index | None = None,
        samples: pd.DataFrame | None = None,
        origin: dict[str, Any] | None = None,
        notes: tuple[str, ...] = (),
        *,
        values: np.ndarray | None = None,
    ) -> None:
        """The matrix may be given under either of its names, so that `dataclasses.replace` takes both."""
        matrix = np.asarray(values if expression is None else expression)
        if genes is None or samples is None:
            raise InputError("A Cohort needs its matrix, its gene IDs and its table of samples.")
        if matrix.shape != (len(samples), len(genes)):
            raise InputError(
                f"The matrix has shape {matrix.shape}, but there are {len(samples):,} sample IDs and "
                f"{len(genes):,} gene IDs."
            )
        vars(self).update(values=matrix, genes=genes, samples=samples, origin=origin or {}, notes=notes)

    @property
    def expression(self) -> "Tensor":
        import torch  # Only here, so that reading and converting files do without it.

        return torch.from_numpy(self.values)

    def __repr__(self) -> str:
        return f"Cohort({self.name}: {len(self.samples):,} samples × {len(self.genes):,} genes)"

    @property
    def name(self) -> str:
        name = self.origin.get("name", "cohort")
        return f"{name} (simulated)" if self.origin.get("simulated") else name

    def to_frame(self) -> pd.DataFrame:
        """The matrix with its sample and gene IDs, ready for an estimator."""
        return pd.DataFrame(self.values, index=self.samples.index, columns=self.genes)

    def take_samples(self, keep: np.ndarray) -> "Cohort":
        """The samples where a mask is true, or those at these positions."""
        keep = np.asarray(keep)
        if keep.dtype == bool and len(keep) == len(self.samples) and keep.all():
            return self
        return replace(self, values=self.values[keep], samples=self.samples.iloc[keep])

    def take_genes(self, positions: np.ndarray) -> "Cohort":
        # For each layout, one way is many times faster than the other.
        chosen = self.values.take(positions, 1) if self.values.flags.c_contiguous else self.values[:, positions]
        return replace(self, values=chosen, genes=self.genes[positions])

    def genes_as_annotations(self, positions: np.ndarray) -> "Cohort":
        """Move what a table listed among its genes, such as a numeric label, to the annotations."""
        # By way of text, so that float32's 0.1 stays 0.1.
        values = self.values[:, positions].astype(str).astype(float)
        moved = dict(zip(self.genes[positions], values.T, strict=True))
        rest = self.take_genes(np.setdiff1d(np.arange(len(self.genes)), positions))
        rest = replace(rest, samples=self.samples.assign(**moved))
        return rest.noting(f"Took {some(moved)} as annotations, not genes.")

    def with_column(self, wanted: object, what: str) -> tuple["Cohort", str]:
        """Find an annotation by name. One that a table listed among its genes is taken out of them."""
        names = list(self.samples.columns)
        if str(wanted) in self.genes and folded(wanted) not in map(folded, names):
            return self.genes_as_annotations(self.genes.get_indexer([str(wanted)])), str(wanted)
        if not names:
            raise InputError(
                f"There is no {what} '{wanted}': the cohort has no annotations. Give them in {option('data.samples')}."
            )
        name = pick(wanted, names, what)
        require_one_value(self.samples[name])
        return self, name

    def find_genes(self, wanted: pd.Index | list[str]) -> np.ndarray:
        """The position of each wanted gene, or −1, whichever kind of ID it goes by here. See `match_genes`."""
        return match_genes(pd.Index(wanted), self.genes).position

    def merge_duplicate_genes(self) -> "Cohort":
        """Replace the rows that share a gene ID by their mean, which no order of rows can change.

        A zero beside a value is not counted: it comes from a copy of the gene to which no read is assigned, such
        as the one on the Y chromosome. That is judged in each sample alone, so that its batch changes nothing.
        """
        repeated = self.genes.duplicated(keep=False)
        if not repeated.any():
            return self
        merged = self.take_genes(np.flatnonzero(~self.genes.duplicated()))
        copies = pd.DataFrame(self.values[:, repeated].T, self.genes[repeated], dtype=float)
        means = copies.where(copies != 0).groupby(level=0, sort=False).mean()
        means = means.fillna(copies.groupby(level=0, sort=False).mean())
        merged.values[:, merged.genes.get_indexer(means.index)] = means.to_numpy().T
        return merged.noting(f"Averaged the rows of {len(means):,} repeated gene IDs: {some(means.index, 5)}.")

    def noting(self, *notes: str) -> "Cohort":
        return replace(self, notes=self.notes + notes)


def require_size(samples: int, genes: int, source: object) -> None:
    """Refuse a matrix past the stated limits, before memory is spent on it."""
    if samples > MAX_SAMPLES or genes > MAX_GENES or samples * genes > MAX_VALUES:
        raise InputError(
            f"{source} is too large, at {samples:,} samples × {genes:,} genes or more. The limits are "
            f"{MAX_SAMPLES:,} samples, {MAX_GENES:,} genes and {MAX_VALUES:,} values."
        )
