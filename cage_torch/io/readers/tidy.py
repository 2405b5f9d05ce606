"""The checks and repairs that every newly read cohort goes through."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotation_words import SUMMARIES
from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.cohort.identifiers import gene_key
from cage_torch.errors import InputError, some
from cage_torch.io.readers.grid import ID_ENDINGS, names_people

GENES_NAMED_LIKE_STATISTICS = ("MAX", "Max", "Mad", "sd", "cv")  # in humans, mice and flies
_NUMBERED_NA = re.compile(r"(NA|nan)[._-]+\d+")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY_MONTH = re.compile(r"(\d{1,2})[-./ ]+([a-z]{3})(?:[-./ ]\d{2,4})?")
_MONTH_DAY = re.compile(r"([a-z]{3})[-/ ](\d{1,2})")
_ISO = re.compile(r"\d{4}[-/](\d\d)[-/](\d\d)(?: 00:00:00)?")
_OTHER_DATE = re.compile(r"\d{1,2}[./]\d{1,2}[./]\d{2,4}")
# Only these dates have one possible origin: 1-Mar was MARCH1 or MARC1, and 2-Mar likewise.
_SYMBOLS = (
    {("sep", day): f"SEPT{day}" for day in range(1, 15)}
    | {("mar", day): f"MARCH{day}" for day in range(3, 12)}
    | {("sep", 15): "SEP15", ("dec", 1): "DEC1"}
)


def tidy(cohort: Cohort, path: Path, known_genes: pd.Index | None = None) -> Cohort:
    require_size(len(cohort.samples), len(cohort.genes), path)
    values = cohort.values
    if np.isinf(np.fmax.reduce(values, None)) or np.isinf(np.fmin.reduce(values, None)):
        samples, genes = np.isinf(values).nonzero()
        raise InputError(
            f"{path}: gene '{cohort.genes[genes[0]]}' is infinite in sample '{cohort.samples.index[samples[0]]}' "
            f"({len(genes):,} such cells in all). If that is log(0), use log(x + 1), or leave the cell empty."
        )
    cohort = _restore_dates(_drop_non_genes(_one_row_a_sample(cohort, path)))
    cohort = _name_y_copies(cohort, known_genes).merge_duplicate_genes()
    if len(cohort.genes) == 0:
        raise InputError(f"{path} has no gene with an ID.")
    return replace(cohort, genes=cohort.genes.rename("gene"), samples=cohort.samples.rename_axis("sample"))


def _one_row_a_sample(cohort: Cohort, path: Path) -> Cohort:
    ids = cohort.samples.index
    if (ids == "").any():
        raise InputError(f"{path}: sample number {np.argmax(ids == '') + 1} has values but no ID.")
    repeated = ids.duplicated()
    for place in np.flatnonzero(repeated):
        pair = [int(np.argmax(ids == ids[place])), int(place)]
        first, second = cohort.values[pair]
        if not np.array_equal(first, second, equal_nan=True) or not cohort.samples.iloc[pair].T.pipe(
            lambda rows: rows.iloc[:, 0].equals(rows.iloc[:, 1])
        ):
            raise InputError(
                f"{path} has the duplicate sample ID '{ids[place]}', with different values. Give each sample "
                "its own ID; a patient column keeps replicates together."
            )
    if repeated.any():
        cohort = cohort.take_samples(~repeated).noting(f"Left out duplicate copies of {some(ids[repeated])}.")
    return cohort


def _drop_non_genes(cohort: Cohort) -> Cohort:
    """Leave out totals and unnamed rows. Numeric rows named like `age` or `label` become annotations."""
    ids = cohort.genes
    unnamed = _lack_ids(ids)
    totals = np.array([bool(vocabulary.NOT_A_GENE.fullmatch(gene)) for gene in ids])
    lower = ids.str.casefold()
    totals |= _footer(ids, totals | lower.isin(SUMMARIES), totals)
    clinical = np.array(lower.isin(vocabulary.SAMPLE_ANNOTATION - {"y"}))
    for place in np.flatnonzero(lower.str.endswith(ID_ENDINGS)):
        is_symbol = ids[place].isalpha() and ids[place].isupper()
        clinical[place] |= not is_symbol and len(ids[place]) > 4 and names_people(vocabulary.key(ids[place]))
    if clinical.any():
        cohort = cohort.genes_as_annotations(np.flatnonzero(clinical))
        return _drop_non_genes(cohort)
    if unnamed.any():
        cohort = cohort.noting(f"Left out {unnamed.sum():,} genes that have no ID.")
    if totals.any():
        cohort = cohort.noting(f"Left out what are not genes: {some(ids[totals])}.")
    return cohort.take_genes(np.flatnonzero(~(unnamed | totals))) if (unnamed | totals).any() else cohort


def _footer(ids: pd.Index, is_statistic: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The statistics that end a table. MAX and sd are genes too, so they count only beside one of the `totals`."""
    footer = np.logical_and.accumulate(is_statistic[::-1])[::-1]
    if not (footer & totals).any():
        return np.zeros(len(ids), bool)
    first = footer.argmax()
    footer[first] = ids[first] not in GENES_NAMED_LIKE_STATISTICS
    return footer


def _lack_ids(ids: pd.Index) -> np.ndarray:
    """Which rows have no gene ID. Flies have genes called `na` and `nan`, so one such row is a gene."""
    # R and pandas number the repeats of a name.
    stems = pd.Index([gene.rstrip("0123456789._-") if _NUMBERED_NA.fullmatch(gene) else gene for gene in ids])
    blank = np.array([vocabulary.is_blank(stem) for stem in stems], bool)
    return blank & (stems.duplicated(keep=False) | ~stems.isin(["NA", "na", "nan"]))


def _name_y_copies(cohort: Cohort, known_genes: pd.Index | None) -> Cohort:
    """Stripping Ensembl versions also strips `_PAR_Y`. Put it back on the empty copy if a model asks for it."""
    if known_genes is None or cohort.genes.is_unique:
        return cohort
    wanted = {gene_key(gene) for gene in map(str, known_genes) if gene.endswith("_PAR_Y")}
    ids = cohort.genes.to_numpy(object, copy=True)
    for gene in cohort.genes[cohort.genes.duplicated()].unique() if wanted else ():
        if gene_key(f"{gene}_PAR_Y") in wanted:
            empty = [place for place in np.flatnonzero(ids == gene) if not cohort.values[:, place].any()]
            ids[empty[-1:]] = f"{gene}_PAR_Y"
    return replace(cohort, genes=pd.Index(ids))


def _as_date(gene: str) -> tuple[str, int] | None:
    gene = gene.lower()
    if (found := _DAY_MONTH.fullmatch(gene)) and found[2] in _MONTHS:
        return found[2], int(found[1])
    if (found := _MONTH_DAY.fullmatch(gene)) and found[1] in _MONTHS:
        return found[1], int(found[2])
    if (found := _ISO.fullmatch(gene)) and 1 <= int(found[1]) <= 12:
        return _MONTHS[int(found[1]) - 1], int(found[2])
    return ("", 0) if _OTHER_DATE.fullmatch(gene) else None


def _restore_dates(cohort: Cohort) -> Cohort:
    """Undo Excel's reading of gene symbols as dates, where only one symbol can have been meant."""
    ids = cohort.genes.to_numpy(object, copy=True)
    dates = {place: date for place, gene in enumerate(ids) if not gene.isalnum() and (date := _as_date(gene))}
    restored = {place: _SYMBOLS[date] for place, date in dates.items() if date in _SYMBOLS}
    unclear = [place for place in dates if place not in restored]
    if restored:
        changes = some((f"{ids[place]} to {symbol}" for place, symbol in restored.items()), 4)
        ids[list(restored)] = list(restored.values())
        cohort = replace(cohort, genes=pd.Index(ids)).noting(f"Restored symbols that Excel made dates: {changes}.")
    if unclear:
        # Two rows of one date are two genes: they cannot be averaged, or told apart in a later file.
        twins = np.array(unclear)[pd.Index(ids[unclear]).duplicated(keep=False)]
        cohort = cohort.noting(
            f"Excel turned gene symbols into dates that fit more than one gene: {some(ids[unclear])}. "
            + (f"Left out the {len(twins)} that repeat. " if len(twins) else "")
            + "To recover them, export the table again with the gene column as text."
        )
        if len(twins):
            cohort = cohort.take_genes(np.setdiff1d(np.arange(len(ids)), twins))
    return cohort
