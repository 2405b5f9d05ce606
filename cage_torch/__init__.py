"""Classify patients from gene expression with batched logistic regression."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.2.0"

# By default, PyTorch's idle threads spin. That gains nothing here, and when another program wants the same
# cores it makes a study ten times slower. OpenMP reads this once, when PyTorch loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Those threads do not survive a fork, and a child that used them would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: "torch" in sys.modules and sys.modules["torch"].set_num_threads(1))

# In a checkout, which shadows an installed copy, `configs` and `data` lie beside this folder, not in it.
if (Path(__file__).parents[1] / "configs" / "quiet.yaml").exists():
    __path__.append(str(Path(__file__).parents[1]))

# Resolved on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "CageClassifier": "models.cage",
    "Cohort": "cohort.cohort",
    "GuidedSubsetClassifier": "models.guided",
    "InputError": "errors",
    "PCA": "models.pca",
    "RandomSubsetClassifier": "models.averaging",
    "fit_logistic": "models.logistic",
    "load_leukemia": "io.bundled",
    "load_model": "io.model_file",
    "make_synthetic": "cohort.synthetic",
    "matryoshka": "models.separation",
    "minimum_misclassifications": "models.separation",
    "read_cohort": "io.read",
    "save_cohort": "io.cohort_file",
    "save_model": "models.saving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
