"""`python -m cage_torch.report`: redraw a run's report, or summarise a sweep, with no refitting."""

from pathlib import Path

from omegaconf import DictConfig

from cage_torch.cli.command import command
from cage_torch.cli.sweep import report_sweep
from cage_torch.cli.terminal import Terminal
from cage_torch.errors import InputError
from cage_torch.experiments.settings import ReportSettings
from cage_torch.io.results import read_results
from cage_torch.io.tables import write_text
from cage_torch.reporting.run_page import render


def report(config: DictConfig) -> None:
    if not config.path:
        raise InputError("Name the folder of a run or a sweep with path=FOLDER.")
    folder = Path(config.path).expanduser()
    if not folder.is_dir():
        raise InputError(
            f"{folder} is a file; name its folder." if folder.exists() else f"There is no folder {folder}."
        )
    if not (folder / "run.json").exists():
        report_sweep(folder)
        return
    results = read_results(folder)
    if results.facts["plan"]["shards"] > 1:
        raise InputError(f"{folder} is one shard of a study. Name the folder that holds all the shards.")
    write_text(render(results), folder / "report.html")
    Terminal().say(f"Wrote {folder / 'report.html'}")


if __name__ == "__main__":
    command("report", ReportSettings, report)
