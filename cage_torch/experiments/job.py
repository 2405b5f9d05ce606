"""One run of any study: read, say what was understood, run, and record how."""

import hashlib
import json
import platform
import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from cage_torch import __version__
from cage_torch.device import Compute
from cage_torch.errors import InputError, require_count
from cage_torch.evaluation.evaluate import Evaluator
from cage_torch.evaluation.task import Task
from cage_torch.experiments.console import Console
from cage_torch.experiments.settings import RunSettings
from cage_torch.experiments.sources import load_task, locate
from cage_torch.io.atomic import sha256_of
from cage_torch.io.results import Results
from cage_torch.methods.scale import Scale
from cage_torch.reporting.text import understood


class Job:
    """One run's settings and inputs. Its fingerprint is known before any work is done."""

    def __init__(self, settings: RunSettings, console: Console) -> None:
        self.settings, self.console, self.started = settings, console, time.perf_counter()
        require_count("seed", settings.seed, 0, 2**63 - 1)
        settings.evaluation.check()
        Compute.choose(settings.device, settings.memory_gb)
        self.path = locate(settings.data, console)
        named = self.path, settings.data.samples, settings.validation.path, settings.validation.samples
        self.inputs = [
            Path(path).expanduser() for path in (*named, getattr(settings.model, "probe_file", None)) if path
        ]
        self.hashes = {str(path): sha256_of(path) for path in self.inputs if path.is_file()}

    def fingerprint(self, *, with_shard: bool = True) -> str:
        """Equal for two runs only if their settings, data and program version are."""
        settings = asdict(self.settings)
        if not with_shard:
            del settings["evaluation"]["shard"]
        identity = [self.settings.model.name, settings, list(self.hashes.values()), __version__]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    def run(self, device: str) -> Results:
        settings, console, study = self.settings, self.console, self.settings.model
        compute = Compute.choose(device, settings.memory_gb)
        task = load_task(settings.data, settings.validation, self.path, study.two_classes)
        if study.two_classes:
            task.require_two_classes("This experiment")
        evaluator = Evaluator(task, settings.evaluation, settings.seed, compute)
        cohort = _describe(task) | {"transform": str(evaluator.transform)}
        console.say(understood(cohort, str(compute)))
        if settings.validation.path:
            expression, ids = task.cohort.expression, task.cohort.samples.index[task.validation]
            scale = Scale.of(expression, evaluator.transform, task.training)
            external, allowed = expression[torch.tensor(task.validation)], settings.validation.allow_other_scale
            if warning := scale.check(
                external, evaluator.transform, ids, compute, "validation.allow_other_scale", allowed
            ):
                console.say(warning)
        read = time.perf_counter()
        plan = evaluator.plan
        if plan.scheme == "cv" and plan.folds < settings.evaluation.folds:
            console.say(f"Using {plan.folds} folds, since with more, some would hold only one class.")
        if plan.shards > max(plan.repeats, plan.permutations or 0):
            raise InputError(
                f"evaluation.shards={plan.shards} is more than there are repeats or permutations to share."
            )

        results = study.run(evaluator, console)
        if results.model is not None:
            results.model.about.update(settings=asdict(study), seed=settings.seed)
        versions = {"cage_torch": __version__, "python": platform.python_version()}
        results.facts = {
            "study": study.name,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "cohort": cohort,
            "plan": asdict(plan),
            **results.facts,
            "settings": asdict(settings),
            "device": str(compute),
            "versions": versions | {module.__name__: str(module.__version__) for module in (torch, np, pd)},
            "input_sha256": self.hashes
            or {task.cohort.name: hashlib.sha256(task.cohort.expression.contiguous().numpy().data).hexdigest()},
            "fingerprint": self.fingerprint(),
            "shard_family": self.fingerprint(with_shard=False),
            "timings": {
                "reading": round(read - self.started, 3),
                "fitting": round(time.perf_counter() - read, 3),
            },
        }
        return results


def _describe(task: Task) -> dict[str, Any]:
    def counts(side: np.ndarray) -> dict[str, int]:
        return dict(
            zip(
                task.classes,
                np.bincount(task.labels[side], minlength=len(task.classes)).tolist(),
                strict=True,
            )
        )

    expression = task.cohort.expression
    missing = int(expression.isnan().count_nonzero()) if expression.sum().isnan() else 0
    return {
        "name": task.cohort.name,
        "source": task.cohort.origin.get("source", ""),
        "samples": len(task.labels),
        "genes": len(task.cohort.genes),
        "patients": int(task.patients.max()) + 1,
        "groups": int(task.groups.max()) + 1,
        "group": task.question.group,
        "label": task.question.label,
        "classes": counts(task.training),
        "validation_classes": counts(task.validation) if task.validation.any() else None,
        "positive": task.question.positive,
        "covariates": {name: "numeric" if levels is None else "categorical" for name, levels in task.encoding.items()},
        "missing_values": missing,
        "notes": list(task.cohort.notes),
    }
