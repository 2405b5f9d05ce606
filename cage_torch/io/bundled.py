"""The cohort that ships with the package."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import pandas as pd

from cage_torch.cohort.cohort import Cohort
from cage_torch.io.cohort_file import load_cohort

LEUKEMIA = Path(str(files("cage_torch.data") / "leukemia.h5"))
REMISSION_DAYS = "remission_days"


def load_leukemia() -> Cohort:
    """Chiaretti's acute lymphoblastic leukaemia study: 128 patients × 12,625 probes, log2 scale.

    Example:
        >>> load_leukemia().samples["lineage"].value_counts().to_dict()
        {'B': 95, 'T': 33}
    """
    return with_remission_days(load_cohort(LEUKEMIA))


def with_remission_days(cohort: Cohort) -> Cohort:
    """Add the days from complete remission to the last contact, which for a patient who relapsed dates the relapse."""
    start, end = (
        pd.to_datetime(cohort.samples[name], format="%m/%d/%Y", errors="coerce")
        for name in ("date.cr", "date last seen")
    )
    return replace(cohort, samples=cohort.samples.assign(**{REMISSION_DAYS: (end - start).dt.days.astype(float)}))
