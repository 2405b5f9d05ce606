"""The public cohorts that are downloaded on demand."""

import shutil
import tarfile
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, folded, pick
from cage_torch.io.download import PublicCohort, require_checksum
from cage_torch.io.read import read_cohort

_TCGA_ARCHIVE = "TCGA-PANCAN-HiSeq-801x20531.tar.gz"
AEGIS_PROBES = 21_685
AEGIS_TRIALS = {"AEGIS-1": (243, 132), "AEGIS-2": (66, 64)}  # cancer, benign; in the file's order


def _copy(member: IO[bytes] | None, target: Path) -> Path:
    assert member is not None
    with member, target.open("wb") as file:
        shutil.copyfileobj(member, file)
    return target


def _parse_tcga(source: Path, sha256: str | None, scratch: Path) -> Cohort:
    """UCI serves one tar.gz, bare or inside a zip. The checksum may be that of either."""
    archive = source
    try:
        if zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as wrapper:
                inner = next(name for name in wrapper.namelist() if name.endswith(".tar.gz"))
                archive = _copy(wrapper.open(inner), scratch / "unwrapped.tar.gz")
        require_checksum(source, sha256, archive)
        with tarfile.open(archive, "r|gz") as members:
            for member in members:
                name = member.name.rpartition("/")[2]
                if member.isfile() and name in ("data.csv", "labels.csv"):
                    _copy(members.extractfile(member), scratch / name)
        if not all((scratch / name).exists() for name in ("data.csv", "labels.csv")):
            raise tarfile.TarError
    except (StopIteration, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
        raise InputError(f"{source.name} is truncated, or is not UCI's archive of data.csv and labels.csv.") from error
    return read_cohort(scratch / "data.csv", scratch / "labels.csv", genes_in="columns")


def _parse_aegis(source: Path, sha256: str | None, scratch: Path) -> Cohort:
    """No checksum is published, so the counts are checked instead. Trials are assigned by position."""
    require_checksum(source, sha256)
    cohort = read_cohort(source)
    sizes = [sum(counts) for counts in AEGIS_TRIALS.values()]
    if cohort.values.shape != (sum(sizes), AEGIS_PROBES):
        raise InputError(
            f"{source.name} has {len(cohort.samples):,} samples × {len(cohort.genes):,} probes, but GSE210271 "
            f"was published with {sum(sizes)} × {AEGIS_PROBES:,}. To analyse it anyway, use data=file."
        )
    column = pick("cancer status", list(cohort.samples.columns), "characteristic")
    status = as_categories(cohort.samples[column])
    cancer, trial = (status.map(folded) == "cancer").to_numpy(), np.repeat(list(AEGIS_TRIALS), sizes)
    benign = (status == status[~cancer].mode().get(0)).to_numpy()
    for name, published in AEGIS_TRIALS.items():
        found = int(cancer[trial == name].sum()), int(benign[trial == name].sum())
        if found != published:
            raise InputError(
                f"In {source.name}, {name} has {found[0]} cancer and {found[1]} benign samples, but it was "
                f"published with {published[0]} and {published[1]}. To analyse it anyway, use data=file."
            )
    return replace(cohort, samples=cohort.samples.assign(trial=trial))


TCGA = PublicCohort(
    "tcga",
    "TCGA Pan-Cancer RNA-seq, from the UCI Machine Learning Repository (Fiorini 2016)",
    (
        f"https://archive.ics.uci.edu/ml/machine-learning-databases/00401/{_TCGA_ARCHIVE}",
        "https://archive.ics.uci.edu/static/public/401/gene+expression+cancer+rna+seq.zip",
    ),
    "e6ea3628f9656efa2d7cf382bf5a403e2cc214df3d90312b1928f5650b43a559",
    (_TCGA_ARCHIVE, "gene+expression+cancer+rna+seq.zip"),
    _parse_tcga,
)
AEGIS = PublicCohort(
    "aegis",
    "GEO GSE210271, nasal brushings from the AEGIS trials (Xu et al. 2022)",
    ("https://ftp.ncbi.nlm.nih.gov/geo/series/GSE210nnn/GSE210271/matrix/GSE210271_series_matrix.txt.gz",),
    None,
    ("GSE210271_series_matrix.txt.gz",),
    _parse_aegis,
)
