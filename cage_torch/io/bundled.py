"""The cohort that ships with the package."""

from importlib.resources import files
from pathlib import Path

from cage_torch.cohort.cohort import Cohort
from cage_torch.io.cohort_file import load_cohort

LEUKEMIA = Path(str(files("cage_torch.data") / "leukemia.h5"))


def load_leukemia() -> Cohort:
    """Chiaretti's acute lymphoblastic leukaemia study: 128 patients × 12,625 probes, log2 scale.

    Example:
        >>> load_leukemia().samples["lineage"].value_counts().to_dict()
        {'B': 95, 'T': 33}
    """
    return load_cohort(LEUKEMIA)
