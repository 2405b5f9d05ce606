"""Operator calls and host waits of each study on the bundled cohort, counted on a stand-in for a GPU."""

from pretend_gpu import PretendGpu

from benchmarks.measure import Options, header, row
from cage_torch import load_leukemia
from cage_torch.evaluation.evaluate import Evaluator
from cage_torch.evaluation.splits import Plan
from cage_torch.evaluation.task import Question, define_task
from cage_torch.experiments.averaging import AveragingStudy
from cage_torch.experiments.cage import CageStudy
from cage_torch.experiments.classify import ClassifyStudy
from cage_torch.experiments.console import Console


def run(options: Options) -> None:
    task = define_task(load_leukemia(), Question("mol.biol", classes=["BCR/ABL", "NEG"], where={"lineage": "B"}))
    studies = [
        ("Averaging, 90 ensembles", AveragingStudy(), Plan("holdout", 30)),
        ("Guided, 25 splits", ClassifyStudy(), Plan(repeats=5)),
        ("CAGE, 5 splits", CageStudy(), Plan()),
    ]
    header("Study, with its final fit", "Operator calls", "Host waits")
    for name, study, plan in studies:
        with PretendGpu() as gpu:
            study.run(Evaluator(task, plan, 0, gpu.compute), Console())
        row(name, f"{gpu.calls:,}", f"{gpu.waits.total():,}")
