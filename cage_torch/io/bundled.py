"""The cohort that ships with the package."""

from importlib.resources import files
from pathlib import Path

from cage_torch.cohort.cohort import Cohort
from cage_torch.io.cohort_file import load_cohort

LEUKEMIA = Path(str(files("cage_torch.data") / "leukemia.h5"))


def load_leukemia() -> Cohort:
    """Chiaretti's acute lymphoblastic leukaemia study: 128 patients × 12,625 probes, log2 scale."""
    return load_cohort(LEUKEMIA)
