"""Which samples belong to one patient: all the evidence, put together."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cage_torch.cohort.namesakes import confirms_stems, may_be_the_same
from cage_torch.cohort.patient_columns import may_name_patients, patient_columns, patient_keys
from cage_torch.cohort.patient_names import barcode_patients, doubtful_stems, is_accession, sure_stems
from cage_torch.cohort.profiles import checksums, identical_profiles, profiles_of
from cage_torch.cohort.replicates import Likeness, find_replicates
from cage_torch.errors import some
from cage_torch.grouping import sets_of

__all__ = ["Patients", "find_patients", "join", "may_name_patients", "patient_columns"]

EXAMPLES = 3


@dataclass(frozen=True, eq=False)
class Patients:
    numbers: np.ndarray  # each sample's patient, from 0, in order of first appearance
    notes: tuple[str, ...]  # who was joined and why, a sentence for each kind of evidence


@dataclass(frozen=True, eq=False)
class _Evidence:
    reason: str
    keys: pd.Series | np.ndarray  # equal for the samples of one patient


def find_patients(
    values: np.ndarray,
    ids: pd.Index,
    named: Mapping[str, pd.Series],
    *,
    cohorts: np.ndarray | None = None,
    guess: bool = True,
) -> Patients:
    """Number the patients of `values` [samples, genes], by columns, sample IDs and the expression. No label is used.

    `named` are the columns that identify patients. `cohorts` gives each sample's file, where several are stacked that
    may be on different scales and may share IDs. Without `guess`, only the columns, barcodes, identical profiles and
    profiles that recur in another cohort count.
    """
    names = [str(name) for name in ids]
    cohorts = np.zeros(len(names), int) if cohorts is None else np.unique(cohorts, return_inverse=True)[1]
    sums = checksums(values)
    evidence = [_Evidence(f"they share a value of '{name}'", patient_keys(column)) for name, column in named.items()]
    evidence.append(_Evidence("their barcodes name the same patient", pd.Series(barcode_patients(names))))
    evidence.append(_Evidence("their values are identical", identical_profiles(values, sums)))
    notes: list[str] = []

    if guess or cohorts.any():
        # Guesses are made in an order that the values decide, so that the file's order cannot sway them.
        order = np.argsort(sums, kind="stable")
        views = [Likeness(profiles) for profiles in profiles_of(values, order, cohorts[order])]
        guesses: list[_Evidence] = []
        if guess:
            guesses, notes = _from_ids([names[sample] for sample in order], cohorts[order], views)
        guesses += _from_expression(views, cohorts[order], guess)
        evidence += [_Evidence(each.reason, np.asarray(each.keys)[np.argsort(order)]) for each in guesses]

    numbers, joined = np.arange(len(names)), []
    for each in evidence:
        before, numbers = numbers, join(numbers, each.keys)
        if not np.array_equal(before, numbers):
            joined.append(_note(each, before, names))
    return Patients(numbers, (*joined, *notes))


def join(*keys: pd.Series | np.ndarray) -> np.ndarray:
    """Number the sets of samples that any chain of equal keys links. A missing key links nothing."""
    codes = [pd.factorize(key)[0] for key in keys]
    leader, before = np.arange(len(codes[0])), None
    while not np.array_equal(leader, before):  # type: ignore[arg-type]
        before = leader
        for code in codes:
            least = np.full(code.max(initial=0) + 2, len(leader))
            np.minimum.at(least, code, leader)
            leader = np.where(code < 0, leader, least[code])
        leader = leader[leader]
    return np.unique(leader, return_inverse=True)[1]


def _from_ids(names: list[str], cohorts: np.ndarray, views: list[Likeness]) -> tuple[list[_Evidence], list[str]]:
    """What the IDs say, and a note if cohorts share IDs that are not the same patients'."""
    first, second = _shared_ids(names, cohorts)
    same = np.array([not views or is_accession(names[sample]) for sample in first], bool)
    for likeness in views if len(first) else ():
        same |= may_be_the_same(likeness, first, second)
    partner = np.arange(len(names))
    partner[second[same]] = first[same]
    evidence = [_Evidence("they have the same ID in two cohorts", partner)]
    notes = []
    if not same.all():
        apart = sorted({names[sample] for sample in first[~same]})
        notes.append(
            f"{len(apart):,} sample IDs recur in another cohort with unrelated expression, so they were taken for "
            f"different patients: {some(apart)}."
        )

    # Where cohorts merely number their samples alike, a stem means something only within its cohort.
    scopes = cohorts * (not same.all())
    stems = _within(scopes, sure_stems(names))
    evidence.append(_Evidence("their IDs have the same stem", stems))
    readings = [_within(scopes, reading) for reading in doubtful_stems(names)] if views else []
    confirmed = [reading for reading in readings if any(confirms_stems(likeness, reading) for likeness in views)]
    if confirmed:
        evidence.append(_Evidence("their IDs pair up, and their expression bears that out", join(*confirmed)))
    return evidence, notes


def _shared_ids(names: list[str], cohorts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of samples with one ID: the one in the earliest cohort that has it, and one in a later cohort."""
    earliest: dict[str, int] = {}
    for sample in np.argsort(cohorts, kind="stable").tolist():
        earliest.setdefault(names[sample], sample)
    first = np.array([earliest[name] for name in names], int)
    second = np.flatnonzero(cohorts[first] != cohorts)
    return first[second], second


def _within(scopes: np.ndarray, stems: list[str | None]) -> pd.Series:
    keys = [f"{scope}:{stem}" if stem else None for scope, stem in zip(scopes.tolist(), stems, strict=True)]
    return pd.Series(keys, dtype=object)


def _from_expression(views: list[Likeness], cohorts: np.ndarray, within_cohorts: bool) -> list[_Evidence]:
    if not views:
        return []
    patients = join(*map(find_replicates, views))
    first_samples = np.unique(patients, return_index=True)[1]
    spans = np.isin(patients, patients[cohorts != cohorts[first_samples][patients]])
    evidence = [_Evidence("a profile recurs in another cohort", np.where(spans, patients, np.nan))]
    if within_cohorts:
        evidence.append(_Evidence("their expression is as alike as that of replicates", patients))
    return evidence


def _note(evidence: _Evidence, before: np.ndarray, names: list[str]) -> str:
    """A sentence on the samples that this evidence joins, and that were apart `before`."""
    sets = [members for members in sets_of(join(evidence.keys)) if len(set(before[members])) > 1]
    examples = [some((names[sample] for sample in members), EXAMPLES) for members in sets[:EXAMPLES]]
    patients = "one patient" if len(sets) == 1 else f"{len(sets):,} patients"
    more = "; and others" if len(sets) > EXAMPLES else ""
    return f"Took {sum(map(len, sets)):,} samples for {patients}, as {evidence.reason}: {'; '.join(examples)}{more}."
