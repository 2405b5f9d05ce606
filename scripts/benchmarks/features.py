"""Whole studies with each of the design's complications, through Python and the command: seconds for five folds.

Each is a fresh process. The call is timed without its imports and report, and the command with them.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.measure import Options, header, process, row
from cage_torch import make_synthetic, save_cohort

SHAPES = ((60, 700), (700, 18_000))
PREFIXES = {"experiment": "", "compare": "", "repeats": "evaluation.", "sensitivity": "decision."}
STUDIES: dict[str, dict[str, Any]] = {
    "`classify`": {},
    "Counts": {"path": "counts.h5"},
    "Missing values": {"path": "gaps.h5"},
    "Six classes": {"label": "subtype"},
    "A tied batch": {"batch": "run"},
    "Replicates": {"patient": "source"},
    "A covariate": {"covariates": "weight"},
    "Three cohorts": {"cohort": "origin"},
    "A threshold": {"sensitivity": 0.9},
    "The elastic net beside it": {"compare": "elastic_net"},
    "The forest beside it": {"compare": "random_forest"},
    "`survival`": {"experiment": "survival", "label": None, "time": "months", "event": "died"},
    "`regression`": {"experiment": "regression", "label": "weight"},
    "`panel`": {"experiment": "panel"},
    "A survival panel": {"experiment": "panel", "label": None, "time": "months", "event": "died"},
}
CALL = """
import time, warnings; warnings.simplefilter("ignore")
from cage_torch import evaluate, read_cohort
settings = {settings}
cohort = read_cohort(settings.pop("path"))
start = time.perf_counter(); evaluate(cohort, **settings); print(time.perf_counter() - start)
"""


def write_inputs(samples: int, genes: int, folder: Path) -> None:
    cohort, rng = make_synthetic(samples, genes, 40, 6 / samples**0.5, seed=11), np.random.default_rng(11)
    is_case, values = (cohort.samples["label"] == "case").to_numpy(), cohort.values
    place = np.argsort(is_case, kind="stable").argsort()
    columns = {
        "subtype": np.array(list("ABCDEF"))[place * 6 // samples],
        "run": np.where(rng.random(samples) < 0.2 + 0.6 * is_case, "early", "late"),
        "source": [f"S{case:d}-{number // 2}" for case, number in zip(is_case, place, strict=True)],
        "weight": rng.normal(70 + 8 * is_case, 9).round(1),
        "origin": np.array(["north", "south", "west"])[place % 3],
        "months": np.ceil(rng.exponential(40 - 25 * is_case)),
        "died": (rng.random(samples) < 0.7).astype(int),
    }
    cohort = replace(cohort, samples=cohort.samples.assign(**columns))
    counts = rng.poisson(2**values * rng.uniform(0.5, 2, (samples, 1)))
    gaps = np.where(rng.random(values.shape) < 0.02, np.nan, values)
    for name, matrix in {"cohort": values, "counts": counts, "gaps": gaps}.items():
        save_cohort(replace(cohort, values=matrix.astype(np.float32)), folder / f"{name}.h5")


def seconds_of(changes: dict[str, Any], device: str, folder: Path) -> str:
    settings = {
        "path": "cohort.h5",
        "experiment": "classify",
        "label": "label",
        "batch": "none",
        "repeats": 1,
        **changes,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    call = float(process("-c", CALL.format(settings=settings | {"device": device}), cwd=folder)[2])
    overrides = [f"{PREFIXES.get(name, 'data.')}{name}={value}" for name, value in settings.items()]
    command = process("-m", "cage_torch.run", "data=file", f"device={device}", *overrides, cwd=folder)[0]
    return f"{call:.1f} / {command:.1f}"


def run(options: Options) -> None:
    shapes = SHAPES[: 1 if options.quick else None]
    header("Study", *(f"{samples:,} × {genes:,}: Python / command" for samples, genes in shapes))
    with TemporaryDirectory() as root:
        folders = [Path(root, str(samples)) for samples, _ in shapes]
        for shape, folder in zip(shapes, folders, strict=True):
            write_inputs(*shape, folder)
        for name, changes in STUDIES.items():
            tried = folders[:1] if "compare" in changes else folders  # On the larger, a rival takes minutes.
            row(name, *(seconds_of(changes, options.device, each) if each in tried else "" for each in folders))
