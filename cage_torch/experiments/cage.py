"""CAGE: five ways to choose features, with the choice among them made inside the training cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cage_torch.errors import InputError, listed, require_count, some
from cage_torch.evaluation.baselines import NO_GENES
from cage_torch.evaluation.evaluate import Contender, Evaluator
from cage_torch.experiments.console import Console
from cage_torch.experiments.study import Study, evaluate_and_fit
from cage_torch.folds import Stream, generator
from cage_torch.io.results import Results
from cage_torch.methods.cage import Cage
from cage_torch.methods.orderings import orderings
from cage_torch.methods.predictor import Fit
from cage_torch.methods.training import Table, TrainingSet

COMPONENTS_SHOWN = 20


@dataclass
class CageStudy(Study):
    name = "cage"

    method: str | None = None
    n_features: int | None = None
    max_features: int = 50
    inner_folds: int = 5
    n_probes: int | None = None
    probes: Any = None
    probe_file: str | None = None

    def run(self, evaluator: Evaluator, console: Console) -> Results:
        cage = Cage(self.method, self.n_features, self.max_features, self.inner_folds)
        chosen = self._chosen_probes(evaluator)
        rows = slice(None) if chosen is None else evaluator.compute.tensor(chosen)
        count = len(evaluator.task.cohort.genes if chosen is None else chosen)
        if chosen is not None:
            console.say(f"Using {count:,} of the probes.")

        def on_chosen_probes(table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
            fits = cage(Table(table.values[rows], table.compute), sets)
            return (
                fits
                if isinstance(rows, slice)
                else [replace(fit, predictor=replace(fit.predictor, genes=rows[fit.predictor.genes])) for fit in fits]
            )

        # A CPU takes long enough over one split for that to be worth reporting.
        at_once = 1 if evaluator.compute.device.type == "cpu" else 50
        contender = Contender("cage", on_chosen_probes, {}, at_once)
        results = evaluate_and_fit(evaluator, [contender], console)
        results.facts["probes"] = count
        if (metrics := results.tables.get("metrics")) is not None:
            # The intercept-only model is the curves' point M = 0.
            null = metrics["model"] == NO_GENES
            metrics.loc[null, ["method", "n_features", "status"]] = "intercept_only", 0, "converged"
            metrics["n_features"] = metrics["n_features"].astype(int)
        if evaluator.plan.shard == 0:
            variants = evaluator.fit_whole(contender).variants
            assert variants is not None and variants.details is not None
            open_ = [point for point in variants.details if self.n_features in (None, point["n_features"])]
            results.facts |= {"points": len(open_), "ruled_out": sum(not each.get("eligible", True) for each in open_)}
            results.tables |= _principal_components(evaluator, Table(evaluator.table().values[rows], evaluator.compute))
        return results

    def _chosen_probes(self, evaluator: Evaluator) -> np.ndarray | None:
        cohort = evaluator.task.cohort
        names = [str(name) for name in listed(self.probes)]
        if self.probe_file is not None:
            names += Path(self.probe_file).expanduser().read_text(encoding="utf-8-sig").replace(",", "\n").splitlines()
        if self.probes is None and self.probe_file is None:
            positions = np.arange(len(cohort.genes))
        else:
            wanted = pd.Index(list(filter(None, (name.strip(' \t"') for name in names))), dtype=object).unique()
            positions = cohort.find_genes(wanted)
            if (positions < 0).any() or len(wanted) == 0:
                raise InputError(
                    f"{(positions < 0).sum():,} of the {len(wanted):,} listed probes are not in the cohort: "
                    f"{some(wanted[positions < 0])}. Its IDs look like {some(cohort.genes, 3)}."
                )
        if self.n_probes is not None:
            require_count("model.n_probes", self.n_probes)
            positions = generator((evaluator.seed,), Stream.GENES).permutation(positions)[: self.n_probes]
        return None if len(positions) == len(cohort.genes) else np.sort(positions)


def _principal_components(evaluator: Evaluator, table: Table) -> dict[str, pd.DataFrame]:
    """The training cohort's covariance components, with every sample projected on the first two.

    A shift between cohorts need not lie along those, so the pooled cohorts' own components come too.
    They are only looked at: no model sees them.
    """
    task = evaluator.task

    def components(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chosen = TrainingSet(samples, task.labels[samples], task.groups[samples], 2, ())
        found = orderings(table, [chosen], ["covariance_pcs"], COMPONENTS_SHOWN)[0]["covariance_pcs"]
        assert found.explained is not None
        return np.pad(found.values.cpu().numpy(), ((0, 1), (0, 0))), found.explained[found.usable].cpu().numpy()

    values, explained = components(task.training)
    scores = task.roster().assign(PC1=values[0], PC2=values[1])
    if task.validation.any():
        scores["pooled_PC1"], scores["pooled_PC2"] = components(np.arange(len(task.labels)))[0][:2]
    scree = pd.DataFrame({"component": np.arange(len(explained)) + 1, "explained_variance_ratio": explained})
    return {"components": scree, "scores": scores}
