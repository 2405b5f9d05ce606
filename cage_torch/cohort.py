"""A cohort: an expression matrix, what is known of its samples, and where it came from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.errors import InputError, some
from cage_torch.identifiers import match_keys, r_name

MAX_SAMPLES = 200_000
MAX_GENES = 2_000_000
MAX_VALUES = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Cohort:
    """Values are as in the file, in float32, with NaN where one is missing.

    `origin` holds the cohort's `name` and, where known, its `source` and `sha256` and whether it is
    `simulated`. `notes` say what the reader decided, changed or left out.
    """

    expression: Tensor  # [samples, genes]
    genes: pd.Index
    samples: pd.DataFrame  # annotations, indexed by sample ID
    origin: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if tuple(self.expression.shape) != (len(self.samples), len(self.genes)):
            raise InputError(
                f"The matrix has shape {tuple(self.expression.shape)}, but there are "
                f"{len(self.samples):,} sample IDs and {len(self.genes):,} gene IDs."
            )

    def __repr__(self) -> str:
        return f"Cohort({self.name}: {len(self.samples):,} samples × {len(self.genes):,} genes)"

    @property
    def name(self) -> str:
        name = self.origin.get("name", "cohort")
        return f"{name} (simulated)" if self.origin.get("simulated") else name

    def to_frame(self) -> pd.DataFrame:
        """The matrix with its sample and gene IDs, ready for an estimator."""
        return pd.DataFrame(self.expression.numpy(), index=self.samples.index, columns=self.genes)

    def take_samples(self, keep: np.ndarray) -> "Cohort":
        """The samples where `keep` is true."""
        if keep.all():
            return self
        return replace(self, expression=self.expression[torch.tensor(keep)], samples=self.samples[keep])

    def take_genes(self, positions: np.ndarray) -> "Cohort":
        values = self.expression.numpy()  # For each layout, one way is many times faster than the other.
        chosen = torch.from_numpy(values.take(positions, 1) if values.flags.c_contiguous else values[:, positions])
        return replace(self, expression=chosen, genes=self.genes[positions])

    def genes_as_annotations(self, positions: np.ndarray) -> "Cohort":
        """Move what a table listed among its genes, such as a numeric label, to the annotations."""
        # By way of text, so that float32's 0.1 stays 0.1.
        values = self.expression[:, torch.tensor(positions)].numpy().astype(str).astype(float)
        moved = dict(zip(self.genes[positions], values.T, strict=True))
        rest = self.take_genes(np.setdiff1d(np.arange(len(self.genes)), positions))
        rest = replace(rest, samples=self.samples.assign(**moved))
        return rest.noting(f"Took {some(moved)} as annotations, not genes.")

    def find_genes(self, wanted: pd.Index) -> np.ndarray:
        """The position of each wanted gene, or −1.

        IDs match exactly or, failing that, as R and Ensembl respell them: without regard to letter
        case, punctuation or an Ensembl version, where just one gene on each side fits.
        """
        position = self.genes.get_indexer(wanted)
        if (position < 0).any():
            free = np.setdiff1d(np.arange(len(self.genes)), position)
            unversioned = [ids.str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True) for ids in (wanted, self.genes)]
            found = match_keys(map(r_name, unversioned[0][position < 0]), map(r_name, unversioned[1][free]))
            position[position < 0] = np.append(free, -1)[found]
        return position

    def merge_duplicate_genes(self) -> "Cohort":
        """Replace the rows that share a gene ID by their mean, which no order of rows can change."""
        repeated = self.genes.duplicated(keep=False)
        if not repeated.any():
            return self
        merged = self.take_genes(np.flatnonzero(~self.genes.duplicated()))
        copies = pd.DataFrame(self.expression.numpy()[:, repeated].T, self.genes[repeated], dtype=float)
        means = copies.groupby(level=0, sort=False).mean()
        merged.expression.numpy()[:, merged.genes.get_indexer(means.index)] = means.to_numpy().T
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
