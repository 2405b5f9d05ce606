"""`python -m cage_torch.report`: redraw a run's report, or summarise a sweep, with no refitting."""

from omegaconf import DictConfig

from cage_torch.cli.command import command
from cage_torch.cli.settings import ReportSettings
from cage_torch.cli.sweep import report_sweep
from cage_torch.cli.terminal import Terminal
from cage_torch.errors import InputError
from cage_torch.io.outputs import claim, write_text
from cage_torch.io.paths import user_path
from cage_torch.study.folder import RECORD, read_study, report_output


def report(config: DictConfig) -> None:
    if not config.path:
        raise InputError("Name the folder of a run or a sweep with path=FOLDER.")
    folder = user_path(config.path)
    if not folder.is_dir():
        raise InputError(
            f"{folder} is a file; name its folder." if folder.exists() else f"There is no folder {folder}."
        )
    if not (folder / RECORD).exists():
        report_sweep(folder)
        return
    page = report_output(folder)
    claim([page])
    study = read_study(folder)
    if study.is_shard:
        raise InputError(f"{folder} is one shard of a study. Name the folder that holds all the shards.")
    write_text(study.to_html(), page.path)
    Terminal().say(f"Wrote {page.path}")


if __name__ == "__main__":
    command("report", ReportSettings, report)
