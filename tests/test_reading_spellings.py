"""One cohort, written in random combinations of the ways in which people and programs save it."""

import bz2
import csv
import gzip
import io
import lzma
import os
import random
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cage_torch import InputError, read_cohort

GENES = ["TP53", "GC", "MYC", *(f"ZNF{100 + 3 * number}" for number in range(17))]
SITES = ["Zürich", "Besançon", "Oslo"]
# More seeds make a longer search: CAGE_TORCH_SPELLINGS=5000 pytest tests/test_reading_spellings.py
SEEDS = range(int(os.environ.get("CAGE_TORCH_SPELLINGS", 150)))


class Study:
    """The clean cohort, and its table with genes in rows, which each method spells in one more way."""

    def __init__(self, seed):
        self.random, rng = random.Random(seed), np.random.default_rng(seed)
        self.scale = self.random.choice(["log", "counts", "ct"])
        self.ids = [self.random.choice(["P{:02}", "5{:02}", "GSM90{:02}", "Zoë {}"])] * 12
        self.ids = [pattern.format(number + 1) for number, pattern in enumerate(self.ids)]
        self.status = self.random.sample(["cancer", "normal"] * 6, 12)
        noise = rng.normal(size=(len(GENES), 12))
        self.values = {
            "log": (8 + 2 * noise).round(2),
            "counts": np.exp(6 + noise).round(),
            "ct": (27 + noise).round(2),
        }
        self.values = self.values[self.scale]
        cells = self.values.astype(int if self.scale == "counts" else float).tolist()
        self.header = [self.random.choice(["gene", "Name", "Gene Symbol", "ID", "probe_id"]), *self.ids]
        self.rows = [[gene, *row] for gene, row in zip(GENES, cells, strict=True)]
        self.margin = 1  # how many columns are not samples
        self.causes = []  # what a refusal may name
        self.must_refuse = False

    def maybe(self, chance=0.25):
        return self.random.random() < chance

    def add_column(self, name, cell, place=None):
        place = self.random.randint(0, self.margin) if place is None else place
        self.header.insert(place, name)
        for number, row in enumerate(self.rows):
            row.insert(place, cell(number))
        self.margin += 1

    def undetermined(self):
        if self.scale == "ct":
            gene = self.random.randrange(len(GENES))
            for sample in self.random.sample(range(12), self.random.choice([1, 9, 12])):
                self.rows[gene][1 + sample], self.values[gene, sample] = "Undetermined", 40

    def missing_value(self):
        self.rows[5][3], self.values[5, 2] = self.random.choice(["", "NA", "n/a", "#N/A", "NULL"]), np.nan

    def formula_error(self):
        self.rows[7][4] = "#DIV/0!"
        self.causes, self.must_refuse = [*self.causes, "#DIV/0!"], True

    def rows_that_are_not_genes(self):
        blank = self.random.choice(["NA", "---", "#N/A"])
        for name in (blank, blank, "__total_records", "N_unmapped"):
            self.rows.append([name, *self.random.sample(range(1000, 9000), 12)])

    def empty_twin(self):
        self.rows.append(["MYC", *[0] * 12])

    def categories(self):
        self.add_column(self.random.choice(["Code Class", "biotype", "kind"]), lambda n: ["Endo", "House"][n % 2])

    def descriptions(self):
        stray = {3: '"unclosed', 9: 'closed"'} if self.maybe(0.5) else {}
        # On one line, the two quotes make a proper quoted cell.
        self.causes += ["stray quote"] if stray and self.layout == "columns" else []
        self.add_column(self.random.choice(["Description", "about"]), lambda n: stray.get(n, f"a protein {n // 2}"))

    def row_numbers(self):
        numbers = self.random.choice([range(99), range(1, 99), self.random.sample(range(1, 500), 99)])
        self.add_column(self.random.choice(["", "X", "Unnamed: 0", "index"]), lambda n: numbers[n], place=0)

    def p_values(self):
        for sample in reversed(range(12)):
            self.header.insert(self.margin + sample + 1, f"{self.ids[sample]}.Detection Pval")
            for row in self.rows:
                row.insert(self.margin + sample + 1, round(self.random.random(), 2))

    def table(self):
        for spell in (self.undetermined, self.missing_value, self.rows_that_are_not_genes, self.empty_twin):
            if self.maybe():
                spell()
        if self.maybe(0.04):
            self.formula_error()
        self.layout = self.random.choice(["rows", "rows", "columns", "long"])
        if self.layout == "long":
            pairs = [[sample, row[0], row[1 + place]] for row in self.rows for place, sample in enumerate(self.ids)]
            return [["sample", "gene", self.random.choice(["count", "value", "level"])], *pairs]
        for spell in (self.categories, self.descriptions, self.row_numbers, self.p_values):
            if self.maybe():
                spell()
        table = [self.header, *self.rows]
        return table if self.layout == "rows" else [list(column) for column in zip(*table, strict=True)]

    def sheet(self):
        rows = [[id_, self.status[number], SITES[number % 3]] for number, id_ in enumerate(self.ids)]
        header = [self.random.choice(["sample", "Sample Name", "mouse"]), "status", "site"]
        if self.maybe():
            header, rows = ["Run", *header], [[f"SRR{row[0]}{lane}", *row] for row in rows for lane in range(4)]
        self.random.shuffle(rows)
        if self.maybe():
            header, rows = ["", *header], [[number + 1, *row] for number, row in enumerate(rows)]
        return [header, *rows]

    def write(self, table, stem, formats):
        kind = self.random.choice(formats)
        if kind == "xlsx":
            book = openpyxl.Workbook()
            for row in table:
                book.active.append(row)
            if self.maybe():
                hidden = book.create_sheet("old")
                hidden["A1"], hidden["Z400"], hidden.sheet_state = "gene", 1, "hidden"
            book.save(stem.with_suffix(".xlsx"))
            return stem.with_suffix(".xlsx")
        if kind == "parquet" and len(set(map(str, table[0]))) == len(table[0]):
            frame = pd.DataFrame(table[1:], columns=list(map(str, table[0])))
            frame.astype({name: str for name in frame if frame[name].dtype == object}).to_parquet(f"{stem}.parquet")
            return stem.with_suffix(".parquet")
        if kind == "gct" and self.layout == "rows":
            sizes = f"#1.3\n{len(table) - 1}\t{len(table[0]) - self.margin}\t{self.margin - 1}\t0\n"
            return self.pack(sizes + self.text(table, "\t"), stem.with_suffix(".gct"))
        title = "Study 7\n\n" if self.maybe() else ""
        return self.pack(title + self.text(table, self.random.choice(",;\t")), stem.with_suffix(".csv"))

    def text(self, table, separator):
        thousands = self.scale == "counts" and self.maybe()
        decimal_comma = separator != "," and not thousands and self.maybe()

        def spell(cell):
            if isinstance(cell, float) and decimal_comma:
                return str(cell).replace(".", ",")
            return f"{cell:,}" if isinstance(cell, int) and thousands else str(cell)

        if thousands or decimal_comma:
            self.causes.append("decimal='")
        rows = [[spell(cell) for cell in row] for row in table]
        if separator == "\t":
            return "".join("\t".join(row) + "\n" for row in rows)
        text, quoting = io.StringIO(), self.random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def pack(self, text, path):
        text = text.replace("\n", self.random.choice(["\n", "\r\n"]))
        content = text.encode(self.random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        ending = self.random.choice(["", "", ".gz", ".GZ", ".bz2", ".xz", ".zip"])
        packed = path.with_name(path.name + ending)
        if ending == ".zip":
            with zipfile.ZipFile(packed, "w") as archive:
                archive.writestr(f"__MACOSX/._{path.name}", b"\0\5")
                archive.writestr(f"study/{path.name}", content)
        else:
            compress = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}.get(ending.lower(), bytes)
            packed.write_bytes(compress(content))
        return packed


@pytest.mark.parametrize("seed", SEEDS)
def test_the_clean_cohort_or_a_refusal_that_names_the_cause(seed, tmp_path):
    study = Study(seed)
    matrix = study.write(study.table(), tmp_path / "expr", ["text", "text", "xlsx", "parquet", "gct"])
    sheet = study.write(study.sheet(), tmp_path / "samples", ["text", "xlsx", "parquet"]) if study.maybe(0.7) else None
    try:
        read = read_cohort(matrix, sheet)
    except InputError as error:
        assert any(cause in str(error) for cause in study.causes), error
        if "decimal='" not in str(error) or study.must_refuse:
            return
        grouped = re.search(r"'\d+,\d{3}'", str(error))
        read = read_cohort(matrix, sheet, decimal="point" if grouped else "comma")
    assert not study.must_refuse
    assert list(read.genes) == GENES and list(read.samples.index) == study.ids
    np.testing.assert_allclose(read.values, study.values.T, rtol=1e-6)
    if sheet is not None:
        assert list(read.samples["status"]) == study.status and list(read.samples["site"]) == SITES * 4
