"""The corpus of real cohorts, with the values that its peers' figures were measured on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Options

PARTITIONS = ("fold_1", "fold_2")


@dataclass(frozen=True)
class Task:
    name: str  # its folder in the corpus, such as single/p53 or transfer/sex/lung
    expression: pd.DataFrame  # samples × genes
    samples: pd.DataFrame  # `label`, or `time` and `event`, or `value`; and the partitions

    def class_numbers(self) -> np.ndarray:
        """Each sample's label, numbered in alphabetical order."""
        return pd.factorize(self.samples["label"], sort=True)[0]

    def test_folds(self) -> Iterator[np.ndarray]:
        """A mask of the held-out samples, for each fold of each partition."""
        for partition in PARTITIONS:
            folds = self.samples[partition].to_numpy()
            for fold in np.unique(folds):
                yield folds == fold


@dataclass(frozen=True)
class Corpus:
    folder: Path

    @classmethod
    def from_options(cls, options: Options) -> "Corpus":
        if options.corpus is None:
            raise SystemExit("This section needs the corpus in --corpus; see docs/benchmarks.md.")
        return cls(options.corpus)

    def peers(self, kind: str) -> pd.DataFrame:
        """The peers' figures for `classes`, `transfer` or `outcomes`."""
        return pd.read_csv(self.folder / f"peers_{kind}.tsv", sep="\t")

    def names(self, under: str) -> list[str]:
        """The cohorts in a folder, such as `survival`, `transfer` or `transfer/sex`."""
        sheets = (self.folder / under).rglob("samples.tsv")
        return sorted(sheet.parent.relative_to(self.folder).as_posix() for sheet in sheets)

    def shipped(self, name: str) -> Task:
        """A cohort on its own scale, with its missing values."""
        samples = pd.read_csv(self.folder / name / "samples.tsv", sep="\t", dtype={"sample": str}, index_col="sample")
        by_gene = pd.read_csv(self.folder / name / "expression.tsv.gz", sep="\t", dtype={"gene": str}, index_col="gene")
        return Task(name, by_gene.T.loc[samples.index].astype(float), samples)

    def prepared(self, name: str) -> Task:
        """A cohort as the peers were given it: logged if it is linear, with each gene's mean for a missing value."""
        task = self.shipped(name)
        values = task.expression.to_numpy()
        if np.nanmax(values) > 1000:
            values = np.arcsinh(values / 50) if np.nanmin(values) < 0 else np.log2(values + 1)
        values = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
        return Task(name, pd.DataFrame(values, task.expression.index, task.expression.columns), task.samples)
