"""The typed settings of the commands. docs/settings.md explains each."""

from dataclasses import dataclass, field
from typing import Any

from cage_torch.io.source import FileSettings
from cage_torch.outcomes.classes.decision import Decision
from cage_torch.outcomes.question import Question
from cage_torch.study.plan import Plan


@dataclass
class DownloadSettings:
    url: str | None = None
    sha256: str | None = None
    cache: str | None = None


@dataclass
class SyntheticSettings:
    n_samples: int = 150
    n_genes: int = 5000
    n_planted: int = 20
    effect: float = 1.0
    n_classes: int = 2
    seed: int = 0


@dataclass
class DataSettings(SyntheticSettings, DownloadSettings, Question, FileSettings):
    name: str = "leukemia"
    path: Any = None  # a file, or one for each cohort
    samples: Any = None  # a sheet, or one for each
    gene_map: Any = None  # likewise


@dataclass
class ValidationSettings(FileSettings):
    """An external cohort: a second file, or the samples with one value in a column."""

    time: str | None = None
    event: str | None = None
    column: str | None = None
    value: str | None = None
    align: bool = False
    prevalence: Any = None  # a number, or a share for each class
    allow_other_scale: bool = False


@dataclass
class RunSettings:
    seed: int = 0
    device: str = "auto"
    memory_gb: float | None = None
    report: bool = True
    model: Any = None  # an `Experiment`
    compare: Any = None  # a name or a list
    evaluation: Plan = field(default_factory=Plan)
    decision: Decision = field(default_factory=Decision)
    data: DataSettings = field(default_factory=DataSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)


@dataclass
class ConvertSettings:
    data: FileSettings = field(default_factory=FileSettings)
    out: str = "cohort.h5"


@dataclass
class PredictSettings:
    model: str | None = None
    data: FileSettings = field(default_factory=FileSettings)
    out: str = "predictions.csv"
    device: str = "auto"
    align: bool = False
    prevalence: Any = None  # a number, or a share for each class
    decision: Decision = field(default_factory=Decision)
    reasons: int = 0
    save_aligned: str | None = None
    allow_missing_genes: bool = False
    allow_other_scale: bool = False


@dataclass
class ReportSettings:
    path: str | None = None
