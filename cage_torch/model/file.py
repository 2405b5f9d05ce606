"""The model file. docs/file-formats.md states its layout."""

from dataclasses import asdict

import h5py
import pandas as pd
import torch
from torch import Tensor

from cage_torch.cohort.sketch import Sketch
from cage_torch.io import hdf5
from cage_torch.io.paths import PathLike
from cage_torch.learners.linear import LINKS, LinearPredictor
from cage_torch.model.model import Model
from cage_torch.model.scale import Scale
from cage_torch.model.transform import KINDS, Transform
from cage_torch.outcomes.classes.outcome import Classes

VERSION = 1
# The file's names for two of the arrays.
_STORED_AS = {"winsor_limit": "reach", "sd": "spread"}


def write_model(model: Model, path: PathLike) -> None:
    assert isinstance(model.outcome, Classes)
    about = model.about | {
        "label": model.outcome.label,
        "label_pattern": model.outcome.label_pattern,
        "against_the_rest": model.outcome.against_the_rest,
        "class_counts": model.training_counts,
        "training_marks": model.training_marks,
    }
    with hdf5.writing(path, "model", VERSION) as file:
        hdf5.write_text(file, "genes", model.genes)
        hdf5.write_json(file, "classes", model.classes)
        hdf5.write_json(file, "transform", asdict(model.transform))
        hdf5.write_json(file, "covariates", model.covariates)
        hdf5.write_json(file, "about", about)
        _write_fields(file.create_group("predictor"), model.predictor)
        _write_fields(file.create_group("scale"), model.scale)
        if model.sketch is not None:
            file.create_group("sketch").update(asdict(model.sketch))


def _write_fields(group: h5py.Group, record: object) -> None:
    """Tensors as datasets, and plain values as attributes."""
    for name, value in vars(record).items():
        if isinstance(value, Tensor):
            group.create_dataset(_STORED_AS.get(name, name), data=value.numpy(), fletcher32=value.numel() > 0)
        elif value is not None:
            group.attrs[name] = value


def _read_fields(group: h5py.Group) -> dict:
    field_of = {stored: name for name, stored in _STORED_AS.items()}
    tensors = {field_of.get(name, name): torch.from_numpy(values[:]) for name, values in group.items()}
    return dict(group.attrs) | tensors


def load_model(path: PathLike) -> Model:
    """Open a model that a study or `save_model` wrote.

    Args:
        path: a `model.h5`, from this release or any earlier one.

    Returns:
        A `Model`, whose `predict` takes a `Cohort` or a DataFrame of samples × genes.

    Example:
        >>> model = load_model("study/model.h5")  # doctest: +SKIP
        >>> model.predict(read_cohort("new.tsv"))  # doctest: +SKIP
    """
    with hdf5.reading(path, "model", VERSION) as file:
        about = hdf5.read_json(file, "about")
        about.pop("against_the_rest", None)
        names = tuple(hdf5.read_json(file, "classes"))
        model = Model(
            predictor=LinearPredictor(**_read_fields(file["predictor"])),
            genes=pd.Index(hdf5.read_text(file, "genes"), name="gene"),
            outcome=Classes(names, about.pop("label", None), about.pop("label_pattern", None)),
            transform=Transform(**hdf5.read_json(file, "transform")),
            scale=Scale(**_read_fields(file["scale"])),
            training_counts=about.pop("class_counts"),
            training_marks=about.pop("training_marks"),
            sketch=Sketch(**{name: values[:] for name, values in file["sketch"].items()}) if "sketch" in file else None,
            covariates=hdf5.read_json(file, "covariates"),
            about=about,
        )
        rows = model.predictor.genes
        known = model.predictor.link in LINKS and model.transform.kind in KINDS
        if not known or ((rows < 0) | (rows >= len(model.genes))).any():
            raise ValueError("its parts do not agree")
        return model
