"""`python -m cage_torch.run`: run a study, or a sweep of them."""

import sys

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig

from cage_torch.cli.command import command
from cage_torch.cli.settings import RunSettings
from cage_torch.cli.sweep import resumable_folder, surviving_killed_workers
from cage_torch.learners.registry import EXPERIMENTS


def job(config: DictConfig) -> None:
    from cage_torch.cli import job  # `--help` does without it.

    job.job(config)


def main() -> None:
    for name, experiment in EXPERIMENTS.items():
        settings = {"model": experiment(), "evaluation": dict(experiment.plan)}
        ConfigStore.instance().store(name, settings, group="experiment", package="_global_")
    # Hydra takes its overrides only as one unbroken run of arguments.
    overrides = [each for each in sys.argv[1:] if each not in ("-m", "--multirun")]
    if len(overrides) < len(sys.argv) - 1:
        sys.argv[1:] = ["--multirun", *resumable_folder(overrides), *overrides]
    with surviving_killed_workers():
        command("run", RunSettings, job)


if __name__ == "__main__":
    main()
