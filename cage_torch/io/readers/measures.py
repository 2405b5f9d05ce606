"""Files that give several measures of each sample, such as counts beside TPM, or signals beside p-values."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.identifiers import FILE_ENDING
from cage_torch.cohort.vocabulary import key
from cage_torch.errors import InputError, pick, some
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.files import unpacked_name
from cage_torch.io.readers.grid import Grid
from cage_torch.naming import option

# The first that a file has is read, so counts come first.
_MEASURES = (
    "unstranded|counts?|raw_?counts?|read_?counts?|num_?reads|expected_?counts?|est_?counts?|reads",
    "avg_?signal|signal|intensity|values?|expression|expr|c[tq]_?mean|c[tq]|ct_?values?",
    "normali[sz]ed_?counts?|tpm|tpm_unstranded|scaled_estimate",
    "[fr]pkm|fpkm_unstranded|cpm|rpm|reads_per_million_mirna_mapped",
    "fpkm_uq(_unstranded)?|stranded_first|stranded_second",
)
_P_VALUE = r"detection(_?p(_?val(ue)?s?)?)?|p_?val(ue)?s?"
_QUALITY = rf"{_P_VALUE}|bead_stde(rr|v)|avg_nbeads|narrays|array_stdev|(min|max)_signal|isopct|coverage|c[tq]_sd"
_ANY = "|".join([*_MEASURES, _QUALITY])
# R and pandas number the repeats of a name.
_ALONE = re.compile(rf"(?P<sample>)(?P<measure>{_ANY})(?:(?<=[ln])_\d+)?")
_AFTER_SAMPLE = re.compile(rf"(?P<sample>.+?)_(?P<measure>{_ANY})")
_BEFORE_SAMPLE = re.compile(rf"(?P<measure>{_ANY})_(?P<sample>.+)")
# What these programs call every sample's file. Its folder has the sample's name.
_FIXED_NAMES = frozenset({"", "quant", "quant.genes", "abundance"})


def _plain(name: str) -> str:
    """In lower case, with an underscore for each mark or space, so that positions in the name are kept."""
    return re.sub(r"[^a-z0-9]", "_", name.encode("ascii", "replace").decode().lower())


def _rank(measure: str) -> int:
    """The place of a measure in the order of preference. Anything else comes after them all."""
    plain = _plain(measure).strip("_")
    return next((rank for rank, names in enumerate(_MEASURES) if re.fullmatch(names, plain)), len(_MEASURES))


def is_measure(name: str) -> bool:
    return _rank(name) < len(_MEASURES)


def is_quality(name: str) -> bool:
    """Whether a column rates one sample's values, as `K1.Detection Pval` does."""
    return bool(re.fullmatch(_QUALITY, _plain(_sample_and_measure(name)[1])))


def are_measures(names: Sequence[str], wanted: str | None) -> bool:
    """Whether these columns are measures of one sample, rather than samples."""
    if len(names) > 30:
        return False
    if wanted is not None and key(wanted) in map(key, names):
        return True
    related = sum(bool(re.search(rf"(^|_)({_ANY})(_|$)", _plain(name))) for name in names)
    return any(map(is_measure, names)) and 2 * related >= len(names) and len(set(names)) == len(names)


def choose_measure(names: Sequence[str], wanted: str | None, path: Path) -> str:
    if wanted is not None:
        return pick(wanted, names, f"column of values in {path} named")
    best = min(names, key=_rank)
    if len(names) > 1 and not is_measure(best):
        raise InputError(
            f"Say which column of {path} holds the values, with {option('data.value_column')}: {some(names)}."
        )
    return best


def with_measures_in_names(grid: Grid) -> Grid:
    """Join a header of samples and one of measures, as Firehose writes them, into names such as `K1.raw_count`."""
    rows = [grid.names, *(row.cells for row in grid.text_rows)]
    measured = [len(set(row)) < len(row) and all(map(is_measure, set(row))) for row in rows]
    if len(rows) < 2 or sum(measured) != 1:
        return grid
    place = measured.index(True)
    samples, measures = rows[1 if place == 0 else 0], rows[place]
    names = [f"{sample}.{measure}" for sample, measure in zip(samples, measures, strict=True)]
    others = [row for number, row in enumerate(grid.text_rows, 1) if number != max(1, place)]
    return replace(grid, names=names if len(set(measures)) > 1 else samples, text_rows=others)


def one_measure(cohort: Cohort, clues: Clues, path: Path) -> Cohort:
    """Keep one column of values for each sample."""
    names = list(cohort.samples.index)
    counted_bam = len(names) == 1 and names[0].lower().endswith((".bam", ".sam", ".cram"))
    if are_measures(names, clues.value_column) or (counted_bam and not (clues.sheet and clues.sheet.share(names))):
        chosen, sample = choose_measure(names, clues.value_column, path), _sample_name(path)
        note = f"The file holds one sample, {sample}. Its values are from the column '{chosen}'"
        others = [name for name in names if name != chosen]
        note += f"; {option('data.value_column')} chooses another of {some(others)}." if others else "."
        return _renamed(cohort, {names.index(chosen): sample}).noting(note)

    parts = [_sample_and_measure(name) for name in names]
    measures = list(dict.fromkeys(measure for _, measure in parts))
    beside = [measure for measure in measures if re.fullmatch(rf"({_QUALITY})", _plain(measure))]
    usable = [measure for measure in measures if measure not in beside]
    samples = [{sample for sample, each in parts if each == measure} for measure in usable]
    if len(usable) > 1 and any(each != samples[0] for each in samples):
        # These are just samples, some of which have a word such as `count` in their names.
        parts = [part if part[1] in beside else (name, "") for name, part in zip(names, parts, strict=True)]
        usable = [""]
    if not usable or (len(usable) == 1 and not beside and clues.value_column is None):
        return cohort
    if usable == [""] and clues.value_column is not None:
        raise InputError(
            f"{path} has one column of values for each sample, so {option('data.value_column')} does not apply."
        )
    chosen = choose_measure(usable, clues.value_column, path)
    kept = {place: sample for place, (sample, measure) in enumerate(parts) if measure == chosen}
    left_out = [measure for measure in [*usable, *beside] if measure != chosen]
    notes = [f"Values are from the '{chosen}' columns."] if chosen else []
    notes += [f"Left out each sample's other columns: {some(left_out)}."] if left_out else []
    return _renamed(cohort, kept).noting(*notes)


def _sample_and_measure(name: str) -> tuple[str, str]:
    """Split a name such as `K1.AVG_Signal`. A plain sample's measure is empty."""
    plain = _plain(name)
    for pattern in (_ALONE, _AFTER_SAMPLE, _BEFORE_SAMPLE):
        if found := pattern.fullmatch(plain):
            sample, measure = (name[slice(*found.span(part))] for part in ("sample", "measure"))
            return sample.strip(" .:_-"), measure
    return name, ""


def _sample_name(path: Path) -> str:
    name = unpacked_name(path)
    stem = FILE_ENDING.sub("", name.name) if FILE_ENDING.search(name.name) else name.stem
    return (path.absolute().parent.name or name.stem) if stem in _FIXED_NAMES else stem


def _renamed(cohort: Cohort, names: dict[int, str]) -> Cohort:
    """The samples at these places, under new names."""
    cohort = cohort.take_samples(np.isin(np.arange(len(cohort.samples)), list(names)))
    return replace(cohort, samples=cohort.samples.set_axis(pd.Index(list(names.values()))))
