"""A study's folder: its tables as CSV, its model, its report, and `run.json`."""

import shutil
import zipfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cage_torch.errors import InputError
from cage_torch.io import hdf5
from cage_torch.io.outputs import Output, claim, has_broken_seal, opening, replacing, sha256_of
from cage_torch.io.tables import columns_of, read_table, write_csv
from cage_torch.learners.experiment import Experiment
from cage_torch.learners.registry import EXPERIMENTS
from cage_torch.study.held_out import HeldOut
from cage_torch.study.result import Study
from cage_torch.study.run_json import read_json, study_of, to_json

RECORD, MODEL, REPORT, HELD_OUT = "run.json", "model.h5", "report.html", "held_out.npz"
# Every study's tables, each with some columns by which its file is recognised.
TABLES = {
    "metrics": ("cohort", "model", "split", "repeat", "n_train", "n_test"),
    "estimates": ("model", "metric", "estimate", "sd", "low", "high"),
    "comparisons": ("model", "rival", "metric", "advantage", "low", "high"),
    "predictions": ("cohort", "model", "split", "sample", "patient"),
    "genes": ("rank", "gene", "contribution", "stability", "splits"),
    "cohorts": ("cohort", "samples", "metric", "estimate", "low", "high"),
    "permutations": ("permutation",),
    "sample_components": ("sample", "label", "part", "PC1", "PC2"),
    "top_expression": ("gene", "sample", "label", "z"),
    "odds_ratios": ("class", "covariate", "odds_ratio", "in_model"),
}


def report_output(folder: Path, *, of_sweep: bool = False) -> Output:
    def recognise(path: Path) -> bool:
        head = opening(path)
        is_ours = "· cage_torch</title>" in head and ("<title>Sweep ·" in head) == of_sweep
        return is_ours and not has_broken_seal(path)

    return Output(folder / REPORT, "a sweep's report" if of_sweep else "a study's report", recognise)


def claim_folder(
    folder: Path,
    experiment: Experiment,
    *,
    permutations: bool,
    cohorts: bool,
    report: bool,
    inputs: Iterable[Path] = (),
) -> None:
    """Stop now, rather than after the fitting, if this experiment could not be saved there."""
    optional = {"permutations": permutations, "cohorts": cohorts}
    tables = [name for name in (*TABLES, *experiment.own_tables) if optional.get(name, True)]
    names = [f"{name}.csv" for name in tables] + [MODEL] * experiment.saves_model + [REPORT] * report
    claim(_outputs(folder, [*names, RECORD]), inputs)


def _outputs(folder: Path, names: Iterable[str]) -> list[Output]:
    """A folder's own record says which files are the study's. Where it has none, their content does."""
    record = read_json(folder / RECORD)

    def recognise(path: Path) -> bool:
        if record is None:
            return _looks_like_ours(path)
        digest = record.get("file_sha256", {}).get(path.name)
        return path.name in record["files"] and (sha256_of(path) == digest if digest else _looks_like_ours(path))

    special = {
        REPORT: report_output(folder),
        RECORD: Output(folder / RECORD, "a study's record", lambda path: record is not None),
    }
    return [special.get(name) or Output(folder / name, f"a study's {name}", recognise) for name in names]


def _looks_like_ours(path: Path) -> bool:
    if path.name == MODEL:
        if not hdf5.output(path, "model").recognise(path):
            return False
        with hdf5.reading(path, "model", newest=10**6) as file:
            return "seed" in hdf5.read_json(file, "about")  # A model from `save_model` has none.
    if path.name == HELD_OUT:
        return zipfile.is_zipfile(path) and "0/predicted" in np.load(path)
    signatures = [TABLES, *(experiment.own_tables for experiment in EXPERIMENTS.values())]
    columns = set(columns_of(path))
    return any(columns.issuperset(each[path.stem]) for each in signatures if path.stem in each)


def write_study(
    study: Study, folder: Path, page: Callable[[], str] | None, model_file: Path | None = None
) -> list[Path]:
    """Write every file aside first, and only then let them replace an earlier study's.

    `run.json` is removed before that and comes last, so a folder that has one is whole.
    """
    writers = _writers(study, page, model_file)
    claim(_outputs(folder, [*writers, RECORD]))
    stale = _stale_files(folder, writers)
    with ExitStack() as pending:
        record = pending.enter_context(replacing(folder / RECORD))
        digests = {}
        for name, write in writers.items():
            aside = pending.enter_context(replacing(folder / name))
            write(aside)
            digests[name] = sha256_of(aside)
        record.write_text(to_json(study, digests), encoding="utf-8")
        for path in (folder / RECORD, *stale):
            path.unlink(missing_ok=True)
    return [folder / name for name in (*writers, RECORD)]


def _writers(
    study: Study, page: Callable[[], str] | None, model_file: Path | None
) -> dict[str, Callable[[Path], object]]:
    order = [name for name in dict.fromkeys([*TABLES, *study.tables]) if name in study.tables]
    writers: dict[str, Callable[[Path], object]] = {
        f"{name}.csv": partial(write_csv, study.tables[name]) for name in order
    }
    if study.model is not None:
        from cage_torch.model.file import write_model

        writers[MODEL] = partial(write_model, study.model)
    elif model_file is not None:
        writers[MODEL] = partial(shutil.copyfile, model_file)
    if study.is_shard:
        writers[HELD_OUT] = partial(_write_held_out, study.held_out)
    if page is not None:
        writers[REPORT] = lambda path: path.write_text(page(), encoding="utf-8")
    return writers


def _stale_files(folder: Path, written: Collection[str]) -> list[Path]:
    """An earlier study's files that would pass for this one's. Any that were changed since are left alone."""
    record = read_json(folder / RECORD) or {"files": []}
    names = [name for name in {*record["files"], REPORT} if name not in written and Path(name).name == name]
    return [path for path, _, recognise in _outputs(folder, names) if path.is_file() and recognise(path)]


def _write_held_out(held_out: Sequence[HeldOut | None], path: Path) -> None:
    arrays: dict = {}
    for number, each in enumerate(held_out):
        if each is not None:
            arrays |= {f"{number}/{name}": values for name, values in each._asdict().items()}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_study(folder: Path, tables: Collection[str] | None = None) -> Study:
    """A saved study, with these tables or all, and without its model."""
    content = read_json(folder / RECORD)
    if content is None:
        raise InputError(f"{folder / RECORD} is damaged, or was not written by cage_torch.")
    found = {}
    for path in (folder / name for name in content["files"] if name.endswith(".csv")):
        if tables is None or path.stem in tables:
            if not _looks_like_ours(path):
                raise InputError(f"{path} is no longer the table that this study wrote. Run the study again.")
            found[path.stem] = read_table(path)
    study = study_of(content, found, folder / RECORD)
    if not study.is_shard:
        return study
    with np.load(folder / HELD_OUT) as arrays:
        held_out = [
            HeldOut(*(arrays[f"{number}/{name}"] for name in HeldOut._fields)) if f"{number}/split" in arrays else None
            for number in range(len(study.entries))
        ]
    return replace(study, held_out=held_out)
