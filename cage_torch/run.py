"""`python -m cage_torch.run`: run a study, or a sweep of them."""

import sys

from hydra.core.config_store import ConfigStore

from cage_torch.cli.command import command
from cage_torch.cli.job import job
from cage_torch.cli.sweep import resumable_folder
from cage_torch.experiments.averaging import AveragingStudy
from cage_torch.experiments.cage import CageStudy
from cage_torch.experiments.classify import ClassifyStudy
from cage_torch.experiments.matryoshka import MatryoshkaStudy
from cage_torch.experiments.settings import RunSettings


def main() -> None:
    for study in (AveragingStudy, CageStudy, ClassifyStudy, MatryoshkaStudy):
        ConfigStore.instance().store(study.name, study, group="study", package="_global_.model")
    # Hydra takes its overrides only as one unbroken run of arguments.
    overrides = [each for each in sys.argv[1:] if each not in ("-m", "--multirun")]
    if len(overrides) < len(sys.argv) - 1:
        sys.argv[1:] = ["--multirun", *resumable_folder(overrides), *overrides]
    command("run", RunSettings, job)


if __name__ == "__main__":
    main()
