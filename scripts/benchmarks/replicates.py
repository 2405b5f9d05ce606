"""Finding patients from the expression alone: planted replicates that are found, and real samples that are joined."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Options, header, row
from cage_torch import make_synthetic
from cage_torch.cohort.patients import find_patients
from cage_torch.cohort.sketch import Sketch

# The share of patients that are replicated, the copies of each, and the noise in SDs of each gene.
PLANTED = {
    "a tenth, 0.3 SD": (0.1, 1, 0.3),
    "half, 0.3 SD": (0.5, 1, 0.3),
    "all, 0.3 SD": (1.0, 1, 0.3),
    "half, three copies each, 0.3 SD": (0.5, 3, 0.3),
    "a tenth, 0.5 SD": (0.1, 1, 0.5),
    "all, 0.5 SD": (1.0, 1, 0.5),
}
Tally = dict[str, list[tuple[np.ndarray, np.ndarray]]]  # for each design and cohort: who was found, who else was joined


def logged(values: np.ndarray) -> np.ndarray:
    if np.nanmax(values) <= 1000:
        return values
    return np.log2(values + 1) if np.nanmin(values) >= 0 else np.arcsinh(values / 50)


def z_scored(values: np.ndarray) -> np.ndarray:
    return (values - np.nanmean(values, 0)) / (np.nanstd(values, 0) + 1e-9)


def ranked(values: np.ndarray) -> np.ndarray:
    """Quantile-normalised to a uniform distribution."""
    return pd.DataFrame(values).rank(axis=1, pct=True).to_numpy(np.float32)


RENORMALISED: dict[str, Callable[[np.ndarray], np.ndarray]] = {"z-scored": z_scored, "quantile-normalised": ranked}


def noisy(values: np.ndarray, chosen: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    return values[chosen] + noise * np.nanstd(values, 0) * rng.standard_normal(values[chosen].shape, np.float32)


def patients_of(*parts: np.ndarray, apart: bool = False) -> np.ndarray:
    """The patients of these matrices, stacked under IDs that say nothing. If `apart`, each is a cohort."""
    values = np.vstack(parts)
    cohorts = np.repeat(np.arange(len(parts)), [len(part) for part in parts]) if apart else None
    return find_patients(values, pd.RangeIndex(len(values)), {}, cohorts=cohorts).numbers


def in_company(patients: np.ndarray) -> np.ndarray:
    return np.bincount(patients)[patients] > 1


def plant_within(shipped: np.ndarray, tally: Tally, rng: np.random.Generator) -> None:
    samples = len(shipped)
    designs = [(name, logged(shipped), design) for name, design in PLANTED.items()]
    designs.append(("a tenth, 0.3 SD, on the shipped scale", shipped, (0.1, 1, 0.3)))
    for name, values, (share, copies, noise) in designs:
        chosen = np.repeat(rng.permutation(samples)[: round(share * samples)], copies)
        patients = patients_of(values, noisy(values, chosen, noise, rng))
        tally[f"One cohort: {name}"].append((patients[samples:] == patients[chosen], in_company(patients[:samples])))


def plant_across(shipped: np.ndarray, tally: Tally, rng: np.random.Generator) -> None:
    """Train on two thirds. The new cohort is the rest, and as many noisy copies of training samples."""
    values = logged(shipped)[rng.permutation(len(shipped))]
    third = len(values) // 3
    training = values[third:]
    new = np.vstack([noisy(training, np.arange(third), 0.3, rng), values[:third]])
    sketch = Sketch.of(training)
    seen = {
        "Sketch: one sample at a time": np.concatenate([sketch.recognises(sample[None]) for sample in new]),
        "Sketch: 30% of genes absent": sketch.recognises(np.where(rng.random(new.shape[1]) < 0.3, np.nan, new)),
    }
    for name, renormalise in RENORMALISED.items():
        patients = patients_of(training, renormalise(new), apart=True)
        seen[f"Two cohorts: {name}"] = np.isin(patients[len(training) :], patients[: len(training)])
        seen[f"Sketch: {name}"] = sketch.recognises(renormalise(new))
    for name, flagged in seen.items():
        tally[name].append((flagged[:third], flagged[third:]))


def read(path: Path) -> np.ndarray:
    return np.ascontiguousarray(pd.read_csv(path, sep="\t", index_col=0).to_numpy(np.float32).T)


def run(options: Options) -> None:
    if options.cohorts is None:
        raise SystemExit("This section needs real cohorts in --cohorts; see docs/benchmarks.md.")
    paths = sorted(options.cohorts.rglob("expression.tsv.gz"))[:: 8 if options.quick else 1]
    tally: Tally = defaultdict(list)
    joined = {}
    for path in paths:
        shipped, rng = read(path), np.random.default_rng(0)
        joined[path.parent.relative_to(options.cohorts)] = in_company(patients_of(shipped))
        plant_within(shipped, tally, rng)
        plant_across(shipped, tally, rng)

    header(f"Planted in {len(paths)} cohorts", "Found", "In the worst cohort", "Other samples joined")
    for name in sorted(tally):
        found, others = zip(*tally[name], strict=True)
        worst = min(each.mean() for each in found)
        row(name, f"{np.concatenate(found).mean():.1%}", f"{worst:.0%}", f"{np.concatenate(others).mean():.1%}")
    print(f"\nWith nothing planted, {np.concatenate(list(joined.values())).mean():.1%} of samples are joined.\n")
    header("Cohorts with over 2% joined", "Joined", "Samples")
    for folder, flagged in joined.items():
        if flagged.mean() > 0.02:
            row(folder, flagged.sum(), len(flagged))
    print()
    header("Simulated samples × genes", "Joined", "CPU seconds")
    for samples, genes in [(100, 12_000), (1000, 20_000)] if options.quick else [(100, 12_000), (10_000, 60_000)]:
        cohort = make_synthetic(samples, genes)
        start = time.process_time()
        patients = find_patients(cohort.values, cohort.samples.index, {}).numbers
        row(f"{samples:,} × {genes:,}", in_company(patients).sum(), f"{time.process_time() - start:.3f}")
