"""The model file. docs/file-formats.md states its layout."""

from dataclasses import asdict, fields
from typing import Any

import h5py
import msgspec
import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.cohort.sketch import Sketch
from cage_torch.io import hdf5
from cage_torch.io.paths import PathLike
from cage_torch.learners.linear import LINKS, LinearPredictor
from cage_torch.model.covariate_check import Range
from cage_torch.model.depth import Reference
from cage_torch.model.landmarks import Landmarks
from cage_torch.model.model import Model
from cage_torch.model.scale import Scale
from cage_torch.model.transform import DEPTHS, KINDS, Transform
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.outcomes.outcome import Outcome
from cage_torch.outcomes.registry import OUTCOMES

VERSION = 2
# A model's records of tensors and plain values, each of which is a group. One that is None is left out.
_PARTS = {"predictor": LinearPredictor, "scale": Scale, "landmarks": Landmarks}
# The file's names for two of the arrays.
_STORED_AS = {"winsor_limit": "reach", "sd": "spread"}


def write_model(model: Model, path: PathLike) -> None:
    about = model.about | {"class_counts": model.training_counts, "training_marks": model.training_marks}
    about["null_prediction"] = model.null_prediction
    transform = {each.name: getattr(model.transform, each.name) for each in fields(Transform)}
    parts = {name: getattr(model, name) for name in _PARTS} | {"reference": transform.pop("reference")}
    outcome: Any = model.outcome
    with hdf5.writing(path, "model", VERSION) as file:
        hdf5.write_text(file, "genes", model.genes)
        hdf5.write_json(file, "outcome", {"kind": outcome.kind, **asdict(outcome)})
        hdf5.write_json(file, "transform", transform)
        hdf5.write_json(file, "covariates", model.covariates)
        hdf5.write_json(file, "covariate_ranges", model.covariate_ranges)
        hdf5.write_json(file, "about", about)
        for name, part in parts.items():
            if part is not None:
                _write_fields(file.create_group(name), part)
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


def _read_outcome(file: h5py.File, about: dict[str, Any]) -> Outcome:
    if "outcome" not in file:  # Version 1 knows only classes, and keeps their column in `about`.
        about.pop("against_the_rest", None)
        names = tuple(hdf5.read_json(file, "classes"))
        return Classes(names, about.pop("label", None), about.pop("label_pattern", None))
    stored = hdf5.read_json(file, "outcome")
    return msgspec.convert(stored, OUTCOMES[stored["kind"]])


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
        outcome = _read_outcome(file, about)
        reference = Reference(**_read_fields(file["reference"])) if "reference" in file else None
        if isinstance(outcome, Classes):  # Version 1 has only the counts.
            about["null_prediction"] = outcome.log_shares(np.array(about["class_counts"])).tolist()
        ranges = hdf5.read_json(file, "covariate_ranges") if "covariate_ranges" in file else {}
        model = Model(
            genes=pd.Index(hdf5.read_text(file, "genes"), name="gene"),
            outcome=outcome,
            transform=Transform(**hdf5.read_json(file, "transform"), reference=reference),
            training_counts=about.pop("class_counts"),
            null_prediction=about.pop("null_prediction"),
            training_marks=about.pop("training_marks"),
            sketch=Sketch(**{name: values[:] for name, values in file["sketch"].items()}) if "sketch" in file else None,
            covariates=hdf5.read_json(file, "covariates"),
            covariate_ranges=msgspec.convert(ranges, dict[str, Range]),
            about=about,
            **{name: record(**_read_fields(file[name])) for name, record in _PARTS.items() if name in file},
        )
        listing = [part for part in (model.predictor, model.landmarks, reference) if part is not None]
        rows = torch.cat([part.genes.flatten() for part in listing])
        known = model.predictor.link in LINKS and model.transform.kind in KINDS and model.transform.depth in DEPTHS
        if not known or ((rows < 0) | (rows >= len(model.genes))).any():
            raise ValueError("its parts do not agree")
        return model
