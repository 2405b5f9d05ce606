"""Operator calls and host waits of each study on the bundled cohort, counted on a stand-in for a GPU."""

from unittest.mock import patch

from pretend_gpu import PretendGpu

from benchmarks.measure import Options, header, row
from cage_torch import evaluate, load_leukemia
from cage_torch.device import Compute

STUDIES = {"Averaging, 90 ensembles": "averaging", "Guided, 25 splits": "classify", "CAGE, 5 splits": "cage"}


def run(options: Options) -> None:
    header("Study, with its final fit", "Operator calls", "Host waits")
    cohort, choose = load_leukemia(), Compute.choose

    def pretend(device: str, memory_gb: float | None = None) -> Compute:
        return choose(device) if device == "cpu" else PretendGpu.compute

    for name, experiment in STUDIES.items():
        with patch.object(Compute, "choose", pretend), PretendGpu() as gpu:
            evaluate(
                cohort,
                "mol.biol",
                classes=["BCR/ABL", "NEG"],
                where={"lineage": "B"},
                experiment=experiment,
                permutations=0,
            )
        row(name, f"{gpu.calls:,}", f"{gpu.waits.total():,}")
