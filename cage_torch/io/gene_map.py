"""A user's table that turns a cohort's probes, or another species' genes, into the genes of a study or model."""

import re
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.gene_ids import as_whole_number, match_genes, spelling_key
from cage_torch.cohort.human_genes import ENSEMBL, ENTREZ, SYMBOL, GeneIds
from cage_torch.errors import InputError, some
from cage_torch.io.readers.files import plain_errors
from cage_torch.io.readers.formats import format_of
from cage_torch.io.readers.map_table import map_blocks, map_table
from cage_torch.io.readers.parquet import parquet_sheet
from cage_torch.io.readers.workbook import read_worksheet
from cage_torch.io.source import input_file
from cage_torch.naming import option
from cage_torch.wording import plural

LONGEST_ID = 50  # A column whose usual cell is longer holds descriptions or sequences.
LEAST_LISTED = 0.2  # Chips share their control probes, so a few IDs in common do not make a table the cohort's.
NEARLY_AS_MANY = 0.9
LEAST_AGREEMENT = 0.8  # between two columns that name the same genes, one of them perhaps years earlier
MOST_PROBES_A_GENE = 20  # on average. A column with fewer values than that names chips or chromosomes.
_SEVERAL = "///"
_BETWEEN_GENES = re.compile(r"///|[;,]")
_PREFERRED = (SYMBOL, ENTREZ, ENSEMBL)
_GENE_COLUMNS = ("(gene)?symbol|geneassignment", ".*symbols?", "entrez.*", "ensembl.*", "gene(s|id|name)?")


@dataclass(frozen=True, eq=False)
class GeneMap:
    """A table of IDs, as text. Which columns are its source and target is settled for each cohort."""

    path: Path
    table: pd.DataFrame

    def apply(self, cohort: Cohort, towards: pd.Index | None = None) -> Cohort:
        """The cohort with one column for each of the table's genes, and notes on what was done.

        The probes of one gene are averaged within each sample, so a patient's values do not depend on the batch.
        Probes with no gene, or with several, are left out. A cohort that has the target IDs is returned as it is.

        Args:
            cohort: its gene IDs must be in one of the table's columns.
            towards: the genes to arrive at, such as a model's or a training cohort's. The target is the column
                that has most of them. Without them, it is the one with symbols, Entrez or Ensembl IDs.

        Raises:
            InputError: if the table is not for this cohort, or if it is unsettled which columns are meant.
        """
        kind = _kind_of(cohort.genes)
        if towards is None and kind is not None and not self._leads_on_from(kind):
            return cohort
        already = 0 if towards is None else _agreement(towards, cohort.genes)[0]
        # Numbered probes and a mouse's symbols agree with human genes in part, by accident.
        may_stay = towards is not None and already > 0 and (kind is not None or _kind_of(towards) is None)
        source = self._source(cohort.genes)
        if source is None:
            if may_stay or kind is not None:
                return cohort
            raise InputError(
                f"Few or none of the cohort's IDs ({some(cohort.genes, 3)}) are in {self.path}, which has rows such "
                f"as: {some(self.table.iloc[-1], 4)}. Give the table of the cohort's own platform in "
                f"{option('data.gene_map')}."
            )

        targets = self._targets(cohort.genes, source)
        if towards is None:
            target = self._target_by_kind(targets)
            if kind is not None and _kind_of(_distinct(targets[target])) != SYMBOL:
                return cohort
        else:
            agreement = {name: _agreement(towards, _distinct(targets[name])) for name in targets}
            if may_stay and all(already >= matched for matched, _ in agreement.values()):
                return cohort
            target = self._target_by_agreement(targets, agreement, towards)
        return self._renamed(cohort, targets[target], source, target)

    def _leads_on_from(self, kind: str) -> bool:
        """Human IDs are a target already, unless the table is one from genes to their symbols, with no probes."""
        return kind != SYMBOL and _kind_of(_distinct(self.table.iloc[:, 0])) is not None

    def _rows(self, ids: pd.Index, column: str) -> np.ndarray:
        """For each row of the table, the position among `ids` of its cell in this column, or −1."""
        codes, cells = pd.factorize(self.table[column])
        position = ids.get_indexer(cells)
        lost = np.flatnonzero(position < 0)
        free = np.setdiff1d(np.arange(len(ids)), position)
        if len(free) and len(lost):
            keys = pd.Series(free, ids[free].map(spelling_key))
            keys = keys[~keys.index.duplicated(keep=False)]
            position[lost] = keys.reindex(cells[lost].map(spelling_key), fill_value=-1)
        return position[codes]

    def _source(self, ids: pd.Index) -> str | None:
        """The column that has most of the cohort's IDs."""
        rows = {name: self._rows(ids, name) for name in self.table}
        merit = {name: (len(set(rows[name].tolist()) - {-1}), int(ids.isin(self.table[name]).sum())) for name in rows}
        best = max(merit, key=merit.__getitem__)
        if merit[best][0] < max(1, LEAST_LISTED * min(len(ids), self.table[best].nunique())):
            return None
        for name in rows:
            if merit[name] == merit[best] and not np.array_equal(rows[name], rows[best]):
                raise self._unsettled("holds the cohort's IDs", [best, name])
        return best

    def _targets(self, ids: pd.Index, source: str) -> pd.DataFrame:
        """[ids, other columns]: the one gene of each ID, "" where it has none, and `///` where it has several."""
        rows = self._rows(ids, source)
        targets = {}
        for name in self.table.columns.drop(source):
            genes = self.table[name][rows >= 0].map(_gene_in)
            pairs = pd.DataFrame({"id": rows[rows >= 0], "gene": genes}).drop_duplicates()
            pairs = pairs[pairs["gene"] != ""]
            pairs = pairs.assign(gene=pairs["gene"].mask(pairs["id"].duplicated(keep=False), _SEVERAL))
            column = pairs.drop_duplicates("id").set_index("id")["gene"].reindex(range(len(ids)), fill_value="")
            if len(_distinct(column)):
                targets[name] = column
        if not targets:
            raise InputError(f"{self.path} lists the cohort's IDs in its column '{source}', but no gene beside them.")
        return pd.DataFrame(targets)

    def _target_by_agreement(self, targets: pd.DataFrame, merit: dict[str, tuple[int, int]], towards: pd.Index) -> str:
        best = max(merit, key=merit.__getitem__)
        if merit[best][0] == 0:
            raise InputError(
                f"No column of {self.path} ({some(targets.columns)}) leads from the cohort's IDs to the genes that "
                f"are needed ({some(towards, 3)}). Give a table that has both in {option('data.gene_map')}."
            )

        def needed_gene(name: str) -> np.ndarray:
            genes = _distinct(targets[name])
            return np.append(match_genes(genes, towards).position, -1)[genes.get_indexer(targets[name])]

        for name in targets.columns.drop(best):
            if merit[name] == merit[best] and _disagree(needed_gene(name) + 1, needed_gene(best) + 1):
                raise self._unsettled("holds the genes", [best, name])
        return best

    def _target_by_kind(self, targets: pd.DataFrame) -> str:
        """The column that names most human genes, with symbols preferred where they name nearly as many."""
        kinds, entrez = {}, {}
        for name in targets:
            genes = _distinct(targets[name])
            ids = GeneIds(genes)
            if ids.kind is not None:
                known = [each.entrez for each in ids.identities]
                kinds[name], entrez[name] = ids.kind, np.append(known, 0)[genes.get_indexer(targets[name])]
        if not kinds:
            return self._target_by_name(targets)
        counts = {name: len(set(entrez[name].tolist()) - {0}) for name in kinds}
        fullest = [name for name in kinds if counts[name] >= NEARLY_AS_MANY * max(counts.values())]
        best = min(fullest, key=lambda name: (_PREFERRED.index(kinds[name]), -counts[name]))
        for name in fullest:
            if _disagree(entrez[name], entrez[best]):
                raise self._unsettled("holds the genes", [best, name])
        return best

    def _target_by_name(self, targets: pd.DataFrame) -> str:
        """Another species' genes are known only by their column's name, or by being all that there is."""
        varied = [
            name
            for name in targets
            if len(_distinct(targets[name])) * MOST_PROBES_A_GENE >= (targets[name] != "").sum()
        ]
        keys = {name: vocabulary.key(name) for name in varied}
        names = varied
        for pattern in _GENE_COLUMNS:
            if named := [name for name in varied if re.fullmatch(pattern, keys[name])]:
                names = named
                break
        if len(names) != 1:
            raise self._unsettled("holds the genes", names or list(targets.columns))
        return names[0]

    def _unsettled(self, role: str, names: list[str]) -> InputError:
        columns = some(f"'{name}'" for name in names)
        return InputError(
            f"It is not clear which column of {self.path} {role}: {columns}. Keep just two columns in the table, one "
            "with the cohort's IDs and one with their genes."
        )

    def _renamed(self, cohort: Cohort, genes: pd.Series, source: str, target: str) -> Cohort:
        lacking, several = (genes == "").to_numpy(), (genes == _SEVERAL).to_numpy()
        kept = np.flatnonzero(~lacking & ~several)
        names = pd.Index(genes.to_numpy()[kept], name=cohort.genes.name)
        mapped = replace(cohort.take_genes(kept), genes=names).merge_duplicate_genes()
        notes = [
            f"Mapped {len(kept):,} of {plural(len(genes), 'ID')} to {plural(len(mapped.genes), 'gene')}, from the "
            f"column '{source}' of {self.path.name} to its column '{target}' ({cohort.genes[kept[0]]} as {names[0]})."
        ]
        if names.has_duplicates:
            repeated = names[names.duplicated()].unique()
            notes.append(f"Averaged the probes of {plural(len(repeated), 'gene')} with several: {some(repeated, 5)}.")
        for left_out, why in ((lacking, "no gene"), (several, "several genes")):
            if left_out.any():
                ids = cohort.genes[left_out]
                notes.append(f"Left out {plural(len(ids), 'ID')} with {why} in {self.path.name}: {some(ids, 5)}.")
        return replace(mapped, notes=cohort.notes).noting(*notes)


def read_gene_map(path: str | PathLike[str]) -> GeneMap:
    """Read a table of probes and genes: two or more columns in any order, with or without a header.

    It may be a text table, workbook or Parquet file, or a GEO platform table (GPL text, `.annot` or SOFT), packed
    or not.

    Raises:
        InputError: if the file is missing, faulty or no such table.
    """
    file = input_file(path)
    with plain_errors(file):
        match format_of(file):
            case "parquet":
                table = parquet_sheet(file)
            case "workbook":
                table = map_table(iter([read_worksheet(file)[0]]), file)
            case "text":
                table = map_table(map_blocks(file), file)
            case _:
                raise InputError(
                    f"{file} is not a gene map. Give a table of probes and genes, or a GEO platform table."
                )
    if "gene_assignment" in table:
        table["gene_assignment"] = table["gene_assignment"].map(_assigned_symbols)
    table = table.loc[:, [_may_hold_ids(table[name]) for name in table]]
    if table.shape[1] < 2:
        raise InputError(f"{file} is not a gene map: it needs two columns of IDs, and has {table.shape[1]}.")
    return GeneMap(file, table)


def _may_hold_ids(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    return len(filled) > 0 and filled.str.len().median() <= LONGEST_ID


def _assigned_symbols(cell: str) -> str:
    """Affymetrix's newer chips list transcripts as `accession // symbol // name // … /// accession // …`."""
    entries = (entry.split("//") for entry in cell.split(_SEVERAL))
    return _SEVERAL.join(dict.fromkeys(fields[1].strip() for fields in entries if len(fields) > 1))


def _gene_in(cell: str) -> str:
    names = {as_whole_number(name.strip()) for name in _BETWEEN_GENES.split(cell)}
    genes = [name for name in names if name != "0" and not vocabulary.is_blank(name)]
    return _SEVERAL if len(genes) > 1 else "".join(genes)


def _distinct(cells: pd.Series) -> pd.Index:
    return pd.Index(cells[~cells.isin(["", _SEVERAL])].unique())


def _kind_of(ids: pd.Index) -> str | None:
    return GeneIds(ids).kind


def _agreement(towards: pd.Index, ids: pd.Index) -> tuple[int, int]:
    """How many of the needed genes are among the IDs, and how many of those in the same spelling."""
    return int((match_genes(towards, ids).position >= 0).sum()), int(towards.isin(ids).sum())


def _disagree(genes: np.ndarray, other_genes: np.ndarray) -> bool:
    """Whether two columns give the same probes to different genes. Each gene is a number, and 0 is none."""
    both = (genes > 0) & (other_genes > 0)
    return bool((genes == other_genes)[both].sum() < LEAST_AGREEMENT * both.sum())
