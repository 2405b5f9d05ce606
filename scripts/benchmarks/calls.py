"""Operator calls and host waits of each default study on the bundled cohort, counted on a stand-in for a GPU."""

from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

from pretend_gpu import PretendGpu

from benchmarks.measure import Options, header, row
from cage_torch import evaluate, load_leukemia
from cage_torch.device import Compute

TWO_CLASSES = {"label": "mol.biol", "classes": ["BCR/ABL", "NEG"], "where": {"lineage": "B"}}
STUDIES: dict[str, dict[str, Any]] = {
    "Averaging, 90 ensembles": {"experiment": "averaging", **TWO_CLASSES},
    "`classify`, 25 splits": TWO_CLASSES,
    "`classify`, 25 splits and 19 refitted permutations": {"permutations": 19, **TWO_CLASSES},
    "`regression`, 25 splits": {"experiment": "regression", "label": "age"},
    "`panel`, 25 splits": {"experiment": "panel", **TWO_CLASSES},
    "CAGE, 5 splits": {"experiment": "cage", **TWO_CLASSES},
}


def count(settings: dict[str, Any], *, kernel: bool) -> PretendGpu:
    choose, gpu = Compute.choose, PretendGpu()

    def pretend(device: str, memory_gb: float | None = None) -> Compute:
        return choose(device) if device == "cpu" else gpu.compute

    with patch.object(Compute, "choose", pretend), gpu, gpu.with_kernel() if kernel else nullcontext():
        evaluate(load_leukemia(), **settings)
    return gpu


def run(options: Options) -> None:
    header("Whole study", "Operator calls", "Host waits", "Calls without the kernel")
    for name, settings in STUDIES.items():
        fused, plain = count(settings, kernel=True), count(settings, kernel=False)
        row(name, f"{fused.calls:,}", f"{fused.waits.total():,}", f"{plain.calls:,}")
