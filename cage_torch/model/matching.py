"""Finding a model's genes in new data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.frames import flat_ids
from cage_torch.errors import InputError, folded, some
from cage_torch.model.scale import absent_genes
from cage_torch.model.transform import FEWEST_GENES, Transform
from cage_torch.naming import option

_REFERENCES_ARE_NEEDED = "They take the place of sequencing depth, so give their counts beside the panel's own genes."


def cohort_of_frame(frame: pd.DataFrame, genes: pd.Index, covariates: Sequence[str]) -> Cohort:
    """A DataFrame of samples × genes, as a cohort for a model with these genes and covariates."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError("Genes are matched by ID, so pass a Cohort, or a DataFrame with genes as columns.")
    if frame.empty:
        raise InputError(f"The DataFrame is empty: it has {len(frame):,} samples and {frame.shape[1]:,} columns.")
    names = flat_ids(frame.columns, genes)
    if not names.isin(genes).any() and flat_ids(frame.index, genes).isin(genes).any():
        raise InputError("The DataFrame has the model's genes as rows, but they must be columns. Pass its `.T`.")
    frame = frame.set_axis(names, axis=1)
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    measured = frame.loc[:, numeric | names.isin(genes)]
    try:
        values = measured.to_numpy(np.float64, copy=True, na_value=np.nan)
    except (TypeError, ValueError) as error:
        text = measured.select_dtypes(exclude="number").columns
        raise InputError(f"These genes do not hold numbers: {some(text, 5)} ({error}).") from None
    if np.isinf(values).any():
        sample, gene = np.argwhere(np.isinf(values))[0]
        raise InputError(f"Gene {measured.columns[gene]} is infinite in sample {frame.index[sample]}.")
    clinical = names.map(folded).isin(list(map(folded, covariates))) if covariates else []
    return Cohort(values, measured.columns, frame.loc[:, clinical]).merge_duplicate_genes()


def in_model_order(
    cohort: Cohort,
    genes: pd.Index,
    needed: np.ndarray,
    *,
    usual_gaps: float,
    allow_missing: bool,
    references: Sequence[int] = (),
) -> Tensor:
    """The cohort's values of these genes, with NaN for absent ones. Those that are `needed` must be there."""
    position = cohort.find_genes(genes)
    found = position >= 0
    absent = needed & ~found
    if absent.any() and not (needed & found).any():
        raise InputError(
            f"None of the model's {needed.sum():,} genes ({some(genes[needed], 3)}) is in the new "
            f"data ({some(cohort.genes, 3)}). Human symbols, Entrez and Ensembl IDs are matched. For another "
            f"kind of gene ID, such as probes, give a table in {option('data.gene_map')}."
        )
    lost = [gene for gene in references if absent[gene]]
    if lost and (not allow_missing or len(lost) == len(references)):
        others = absent & ~np.isin(np.arange(len(genes)), lost)
        raise InputError(
            f"{len(lost)} of the panel's {len(references)} reference genes are missing from the new data: "
            f"{some(genes[lost])}.\n{_REFERENCES_ARE_NEEDED}"
            + (f" These of its own genes are missing too: {some(genes[others], 5)}." if others.any() else "")
        )
    values = cohort.values
    if not np.array_equal(position, np.arange(len(cohort.genes))):
        values = cohort.take_genes(position.clip(0)).values
        values[:, ~found] = np.nan
    if allow_missing or not needed.any():
        return torch.from_numpy(values)

    remedy = f"To go on with their training means in place of them, set {option('allow_missing_genes', True)}."
    if absent.any():
        raise InputError(
            f"{absent.sum():,} of the model's {needed.sum():,} genes are missing from the new data: "
            f"{some(genes[absent], 5)}.\n{remedy}"
        )
    require_most_values(values, cohort.samples.index, usual_gaps, remedy, absent=int((~found).sum()))
    return torch.from_numpy(values)


def require_most_values(values: np.ndarray, ids: pd.Index, usual_gaps: float, remedy: str, absent: int = 0) -> None:
    """Stop on samples that have far fewer values than any training sample. `absent` genes do not count."""
    gaps = np.full(len(values), -absent)
    for row in torch.from_numpy(values).sum(1).isnan().nonzero().flatten().tolist():
        gaps[row] += np.count_nonzero(np.isnan(values[row]))
    sparse = gaps / max(1, values.shape[1] - absent) > (1 + usual_gaps) / 2
    if sparse.any():
        raise InputError(
            f"{sparse.sum():,} of {len(sparse):,} samples lack most of their values: {some(ids[sparse], 5)}.\n{remedy}"
        )


def require_depth(counts: Tensor, transform: Transform, genes: pd.Index, ids: pd.Index) -> None:
    """Stop unless these [samples, genes] say how deeply each sample was sequenced, where that is needed."""
    if transform.depth == "capped":
        _require_many_genes(counts)
    elif references := transform.reference_genes:
        blind = ~(counts[:, references] > 0).any(1).numpy()
        if blind.any():
            raise InputError(
                f"{blind.sum():,} of {len(blind):,} samples have no count of any reference gene "
                f"({some(genes[references])}): {some(ids[blind], 5)}.\n{_REFERENCES_ARE_NEEDED}"
            )


def _require_many_genes(counts: Tensor) -> None:
    present, genes = int((~absent_genes(counts)).sum()), counts.shape[1]
    if present < min(genes, FEWEST_GENES):
        raise InputError(
            f"The new data has {present} of the {genes:,} training genes, too few to tell how deeply a sample was "
            f"sequenced. Give at least {min(genes, FEWEST_GENES)}, and all of them if you can."
        )
