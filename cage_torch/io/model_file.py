"""The model file. docs/file-formats.md states its layout."""

from dataclasses import asdict
from os import PathLike

import pandas as pd
import torch

from cage_torch.io import hdf5
from cage_torch.methods.model import Model
from cage_torch.methods.predictor import LINKS, Predictor
from cage_torch.methods.scale import Scale
from cage_torch.transform import KINDS, Transform

VERSION = 1


def write_model(model: Model, path: str | PathLike[str]) -> None:
    with hdf5.writing(path, "model", VERSION) as file:
        hdf5.write_text(file, "genes", model.genes)
        hdf5.write_json(file, "classes", model.classes)
        hdf5.write_json(file, "transform", asdict(model.transform))
        hdf5.write_json(file, "covariates", model.covariates)
        hdf5.write_json(file, "about", model.about)
        file.create_group("predictor").attrs["link"] = model.predictor.link
        arrays = {f"predictor/{name}": value for name, value in model.predictor.tensors().items()}
        for name, value in vars(model.scale).items():
            if isinstance(value, torch.Tensor):
                arrays[f"scale/{name}"] = value
            else:
                file.require_group("scale").attrs[name] = value
        for name, value in arrays.items():
            file.create_dataset(name, data=value.numpy(), fletcher32=value.numel() > 0)


def load_model(path: str | PathLike[str]) -> Model:
    """Open a `model.h5`. Its `predict` takes a `Cohort` or a DataFrame."""
    with hdf5.reading(path, "model", VERSION) as file:
        predictor, scale = (
            {name: torch.from_numpy(values[:]) for name, values in file[group].items()}
            for group in ("predictor", "scale")
        )
        limits = {name: float(value) for name, value in file["scale"].attrs.items()}
        model = Model(
            Predictor(file["predictor"].attrs["link"], **predictor),
            pd.Index(hdf5.read_text(file, "genes"), name="gene"),
            hdf5.read_json(file, "classes"),
            Transform(**hdf5.read_json(file, "transform")),
            Scale(scale["centre"], scale["spread"], **limits),
            hdf5.read_json(file, "covariates"),
            hdf5.read_json(file, "about"),
        )
        rows = model.predictor.genes
        known = model.predictor.link in LINKS and model.transform.kind in KINDS
        if not known or ((rows < 0) | (rows >= len(model.genes))).any():
            raise ValueError("its parts do not agree")
        return model
