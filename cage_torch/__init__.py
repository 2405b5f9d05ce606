"""Classify patients from gene expression with batched logistic regression."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

__version__ = "0.3.0"

# By default, PyTorch's idle threads spin. That gains nothing here, and when another program wants the same
# cores it makes a study ten times slower. OpenMP reads this once, when PyTorch loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Those of NumPy's BLAS spin for tens of milliseconds, while PyTorch's wait for a core. This is 2¹⁸ cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
# PyTorch's threads do not survive a fork, and a child that used them would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: "torch" in sys.modules and sys.modules["torch"].set_num_threads(1))

# In a checkout, which shadows an installed copy, `configs` and `data` lie beside this folder, not in it.
if (Path(__file__).parents[1] / "configs" / "quiet.yaml").exists():
    __path__.append(str(Path(__file__).parents[1]))

# Resolved on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "CageClassifier": "estimators.cage",
    "Cohort": "cohort.cohort",
    "GuidedSubsetClassifier": "estimators.guided",
    "GuidedSubsetRegressor": "estimators.graded",
    "GuidedSubsetSurvival": "estimators.graded",
    "InputError": "errors",
    "Model": "model.model",
    "PCA": "estimators.pca",
    "PanelClassifier": "estimators.panel",
    "RandomSubsetClassifier": "estimators.averaging",
    "Study": "study.result",
    "evaluate": "study.evaluate",
    "fit_cox": "estimators.cox",
    "fit_logistic": "estimators.logistic",
    "load_leukemia": "io.bundled",
    "load_model": "model.file",
    "make_synthetic": "cohort.synthetic",
    "matryoshka": "learners.matryoshka.functions",
    "minimum_misclassifications": "learners.matryoshka.functions",
    "read_cohort": "io.read",
    "save_cohort": "io.cohort_file",
    "save_model": "estimators.saving",
}
__all__ = [
    "PCA",
    "CageClassifier",
    "Cohort",
    "GuidedSubsetClassifier",
    "GuidedSubsetRegressor",
    "GuidedSubsetSurvival",
    "InputError",
    "Model",
    "PanelClassifier",
    "RandomSubsetClassifier",
    "Study",
    "evaluate",
    "fit_cox",
    "fit_logistic",
    "load_leukemia",
    "load_model",
    "make_synthetic",
    "matryoshka",
    "minimum_misclassifications",
    "read_cohort",
    "save_cohort",
    "save_model",
]

if TYPE_CHECKING:
    from cage_torch.cohort.cohort import Cohort
    from cage_torch.cohort.synthetic import make_synthetic
    from cage_torch.errors import InputError
    from cage_torch.estimators.averaging import RandomSubsetClassifier
    from cage_torch.estimators.cage import CageClassifier
    from cage_torch.estimators.cox import fit_cox
    from cage_torch.estimators.graded import GuidedSubsetRegressor, GuidedSubsetSurvival
    from cage_torch.estimators.guided import GuidedSubsetClassifier
    from cage_torch.estimators.logistic import fit_logistic
    from cage_torch.estimators.panel import PanelClassifier
    from cage_torch.estimators.pca import PCA
    from cage_torch.estimators.saving import save_model
    from cage_torch.io.bundled import load_leukemia
    from cage_torch.io.cohort_file import save_cohort
    from cage_torch.io.read import read_cohort
    from cage_torch.learners.matryoshka.functions import matryoshka, minimum_misclassifications
    from cage_torch.model.file import load_model
    from cage_torch.model.model import Model
    from cage_torch.study.evaluate import evaluate
    from cage_torch.study.result import Study
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
