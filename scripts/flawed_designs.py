"""Studies with the flaws that real ones have, built on any expression matrix. Their labels are dealt at random."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cage_torch import Cohort

PLANTED_GENES = 20
# From samples × genes on a log scale, the labels and random numbers, to the arguments of `evaluate`.
Design = Callable[[pd.DataFrame, np.ndarray, np.random.Generator], dict[str, Any]]


def deal(expression: pd.DataFrame, effect: float, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Random labels, half of them 1, and the expression with some genes shifted by `effect` SDs in those samples."""
    labels, values = rng.permutation(len(expression)) % 2, expression.to_numpy(float, copy=True)
    planted = rng.choice(values.shape[1], PLANTED_GENES, replace=False)
    values[:, planted] += effect * np.outer(labels, values[:, planted].std(0) * rng.choice([-1, 1], PLANTED_GENES))
    return pd.DataFrame(values, [f"P{number:03}" for number in range(len(labels))], expression.columns), labels


def _study(frame: pd.DataFrame, labels: np.ndarray, **columns: np.ndarray) -> dict[str, Any]:
    sheet = pd.DataFrame({"label": np.where(labels, "case", "control"), **columns}, frame.index)
    return {"data": Cohort(frame.to_numpy(np.float32), frame.columns, sheet), "label": "label"}


def _noise(frame: pd.DataFrame, sds: float, rng: np.random.Generator) -> np.ndarray:
    return sds * frame.std().to_numpy() * rng.standard_normal(frame.shape)


def _shifted(frame: pd.DataFrame, batches: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Each batch moves each gene by about 0.7 SD."""
    return frame + _noise(frame, 0.7, rng)[batches]


def _mostly(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The labels, but for a tenth of each class."""
    flipped = labels.copy()
    for label in (0, 1):
        members = np.flatnonzero(labels == label)
        flipped[rng.choice(members, round(len(members) / 10), replace=False)] = 1 - label
    return flipped


def clean(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    return _study(frame, labels)


def confounded_batch(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    batches = _mostly(labels, rng)
    return _study(_shifted(frame, batches, rng), labels, batch=batches)


def plates_as_covariate(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    """Plates 2 and 3 hold most of the cases, which no straight line through the numbers can say."""
    plates = np.array([[1, 4], [2, 3]])[_mostly(labels, rng), rng.integers(2, size=len(labels))]
    return _study(_shifted(frame, plates, rng), labels, plate=plates) | {"covariates": ["plate"]}


def unnamed_replicates(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    twice = pd.concat([frame[::2], frame[::2] + _noise(frame, 0.3, rng)[::2]])
    return _study(twice.set_axis([f"S{number}" for number in rng.permutation(len(twice))]), np.tile(labels[::2], 2))


def replicates(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    copies = [(frame + _noise(frame, 0.3, rng))[::2].add_suffix(f"_rep{number}", axis=0) for number in (1, 2)]
    return _study(pd.concat(copies), np.tile(labels[::2], 2))


def training_patients_in_validation(
    frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    """The first half trains. The validation file holds everyone, renormalised."""
    half, again = len(frame) // 2, frame + _noise(frame, 0.1, rng)[0]
    return _study(frame[:half], labels[:half]) | {
        "validation": _study(again, labels)["data"],
        "allow_other_scale": True,
    }


def outcomes_among_genes(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    return _study(frame.assign(**{"OS": labels, "OS.time": rng.exponential(np.where(labels, 3, 25))}), labels)


def depth_gap(frame: pd.DataFrame, labels: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    """TPM from 3 or 9 million reads over 20,000 genes, or as many for each gene if there are fewer."""
    levels = 2 ** (frame - frame.mean() + rng.normal(0, 3.5, frame.shape[1])).to_numpy()
    reads = np.where(labels, 9e6, 3e6) * rng.lognormal(0, 0.15, len(labels)) * frame.shape[1] / 20_000
    rates = rng.poisson(levels / levels.sum(1, keepdims=True) * reads[:, None]) / rng.lognormal(0, 0.5, frame.shape[1])
    study = _study(frame, labels)
    tpm = (1e6 * rates / rates.sum(1, keepdims=True)).astype(np.float32)
    return study | {"data": replace(study["data"], values=tpm)}


DESIGNS: dict[str, Design] = {
    design.__name__: design
    for design in (
        clean,
        confounded_batch,
        plates_as_covariate,
        replicates,
        unnamed_replicates,
        training_patients_in_validation,
        outcomes_among_genes,
        depth_gap,
    )
}
