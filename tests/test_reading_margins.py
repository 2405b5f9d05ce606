"""Numbers that stand beside the values: row numbers, numeric IDs, facts about genes, and merged headings."""

import numpy as np
import pandas as pd
import pytest

from cage_torch import InputError, read_cohort
from cage_torch.cohort import human_genes

RNG = np.random.default_rng(0)
GENES = [f"ENSG{100000 + 37 * number:011}" for number in range(80)]
IDS = [f"P{number:02}" for number in range(1, 13)]
LEVELS = np.exp(RNG.normal(5, 1.3, (80, 1)))
COUNTS = pd.DataFrame(RNG.poisson(LEVELS * RNG.gamma(8, 1 / 8, (80, 12))), pd.Index(GENES, name="gene"), IDS)
LOGS = np.log2(COUNTS + 1).round(3)
STATUS = list("aaabbbabbaab")
NUMBERS = [5, 3, 9, 1, 12, 7, 2, 11, 4, 8, 10, 6]
ROW_NUMBERS = {
    "R": range(1, 13),
    "pandas": range(12),
    "sorted": [4, 1, 2, 12, 9, 3, 5, 7, 6, 11, 10, 8],
    "filtered": [1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 14],
}


@pytest.fixture
def write(tmp_path):
    def write(frame, name="matrix.csv", **options):
        getattr(frame, "to_excel" if name.endswith("xlsx") else f"to_{name.split('.')[1]}")(tmp_path / name, **options)
        return tmp_path / name

    return write


def numbered(name, ids=NUMBERS):
    """Samples in rows under numeric IDs, and their sheet in another order."""
    matrix = COUNTS.T.set_axis(pd.Index(ids, name=name)).reset_index()
    return matrix, pd.DataFrame({name: ids, "status": STATUS}).sort_values(name)


@pytest.mark.parametrize("rows", ROW_NUMBERS)
@pytest.mark.parametrize("name", ["patient_id", "id", "ID", "patient", "subject", "case_id", "Sample No", "Tube"])
def test_row_numbers_lose_to_numeric_ids(name, rows, write):
    matrix, sheet = numbered(name)
    path = write(matrix.set_axis(ROW_NUMBERS[rows]))
    for with_row_numbers in (False, True):
        read = read_cohort(path, write(sheet.reset_index(drop=True), "sheet.csv", index=with_row_numbers))
        assert list(read.samples["status"]) == STATUS and list(read.genes) == GENES
        assert list(read.samples.index) == list(map(str, NUMBERS))


@pytest.mark.parametrize("name", ["patient_id", "ID", "Sample No", "mouse"])
def test_row_numbers_lose_without_a_sheet_too(name, write):
    read = read_cohort(write(numbered(name)[0]))
    assert list(read.samples.index) == list(map(str, NUMBERS)) and list(read.genes) == GENES


def test_ids_that_count_the_rows_beat_a_sorted_tables_row_numbers(write):
    matrix, sheet = numbered("patient_id", range(1, 13))
    read = read_cohort(write(matrix.set_axis(NUMBERS)), write(sheet, "sheet.csv", index=False))
    assert list(read.samples["status"]) == STATUS


def test_it_asks_where_two_columns_of_numbers_both_fit(write):
    matrix, sheet = numbered("patient_id")
    paths = write(matrix.set_axis(pd.RangeIndex(1, 13, name="ID"))), write(sheet, "sheet.csv", index=False)
    with pytest.raises(InputError, match="id_column='patient_id'"):
        read_cohort(*paths)
    assert list(read_cohort(*paths, id_column="patient_id").samples["status"]) == STATUS


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_ids_under_an_unknown_name_are_not_overruled_by_row_numbers(ending, write):
    matrix, sheet = numbered("patient_id")
    path = write(matrix.rename(columns={"patient_id": "Probe Tier"}).set_axis(ROW_NUMBERS["sorted"]), f"a.{ending}")
    with pytest.raises(InputError, match="id_column='Probe Tier'"):
        read_cohort(path, write(sheet, "sheet.csv", index=False))


@pytest.mark.parametrize("name", ["patient_id", "id", "Tube"])
def test_a_row_of_ids_beats_a_header_of_row_numbers(name, write):
    matrix, sheet = numbered(name)
    for id_column in (None, name):
        read = read_cohort(write(matrix.T), write(sheet, "sheet.csv", index=False), id_column=id_column)
        assert list(read.samples["status"]) == STATUS and list(read.genes) == GENES


@pytest.mark.parametrize("name", ["X.1", "...1", "Unnamed: 0.2"])
def test_old_row_numbers_are_neither_samples_nor_genes(name, write):
    assert list(read_cohort(write(COUNTS.assign(**{name: range(80)}))).samples.index) == IDS
    assert list(read_cohort(write(COUNTS.T.assign(**{name: range(12)}))).genes) == GENES


def test_rows_that_sum_a_sample_up_are_not_genes(write):
    rows = ["Total counts", "total_reads", "Library size", "lib.size", "sizeFactor", "Mapped reads", "*"]
    table = pd.concat([COUNTS, pd.DataFrame(7, [*rows, "Total PSA"], IDS)])
    assert list(read_cohort(write(table)).genes) == [*GENES, "Total PSA"]


def test_a_join_that_gives_a_sample_another_patient_is_refused(write):
    matrix, sheet = numbered("patient_id")
    path = write(matrix[[*GENES, "patient_id"]].set_axis(range(1, 13)).T)
    for id_column in (None, "patient_id"):
        with pytest.raises(InputError, match=r"row numbers.*'patient_id' is 5"):
            read_cohort(path, write(sheet, "sheet.csv", index=False), id_column=id_column)
    matrix, sheet = numbered("patient_id", [3, 3, 1, 1, 2, 2, 6, 6, 5, 5, 4, 4])
    with pytest.raises(InputError, match="row numbers"):
        read_cohort(write(matrix), write(sheet.reset_index(drop=True), "sheet.csv"))


def fractions():
    return RNG.random(80)


def positions():
    return RNG.integers(10**6, 10**8, 80)


FACTS = {
    "DESeq2": {"baseMean": LEVELS[:, 0], "stat": fractions(), "padj": fractions()},
    "edgeR": {"logFC": fractions(), "LR": fractions(), "F": fractions()},
    "limma": {"t": fractions(), "P.Value": fractions(), "B": fractions()},
    "contrasts": {"log2FC_day1": fractions(), "log2FC_day2": fractions(), "padj_a_vs_b": fractions()},
    "biomaRt": {
        "chromosome_name": [*RNG.integers(1, 23, 79), "X"],
        "start_position": positions(),
        "percentage_gene_gc_content": 60 * fractions(),
        "transcript_count": RNG.integers(1, 9, 80),
    },
    "BioMart": {
        "Gene start (bp)": positions(),
        "Gene % GC content": 60 * fractions(),
        "NCBI gene (formerly Entrezgene) ID": positions(),
        "Transcript length (including UTRs and CDS)": positions(),
    },
    "nSolver": {"%CV": fractions(), "Min Count": COUNTS.min(axis=1), "Avg Count": COUNTS.mean(axis=1)},
}


@pytest.mark.parametrize("names", [IDS, [f"mouse_{letter}" for letter in "abcdefghijkl"]])
@pytest.mark.parametrize("source", FACTS)
def test_facts_about_genes_are_not_patients(source, names, write):
    for values in (COUNTS, LOGS):
        table = values.set_axis(names, axis=1).assign(**FACTS[source])
        read = read_cohort(write(table))
        assert list(read.samples.index) == names and np.allclose(read.values, values.T)
        assert all(name[:20] in str(read.notes) for name in FACTS[source])


def test_facts_about_genes_in_other_layouts(write):
    table = COUNTS.assign(**FACTS["limma"], **FACTS["BioMart"])
    for path in (write(table.T), write(table, "a.parquet"), write(table, "a.xlsx")):
        assert list(read_cohort(path).samples.index) == IDS
    assert list(read_cohort(write(table.drop(columns=IDS[1:]))).samples.index) == IDS[:1]
    with pytest.raises(InputError, match="describe genes"):
        read_cohort(write(table.drop(columns=IDS)))


def test_an_unknown_name_is_judged_by_its_values(write):
    table = LOGS.assign(tau=fractions(), mean_tumour=LOGS.mean(axis=1), reference=LOGS["P01"], P01_again=fractions())
    read = read_cohort(write(table))
    assert list(read.samples.index) == [*IDS, "reference", "P01_again"] and "tau, mean_tumour" in str(read.notes)
    sheet = write(pd.DataFrame({"sample": [*IDS, "tau"], "status": [*STATUS, "a"]}), "sheet.csv", index=False)
    assert "tau" in read_cohort(write(table), sheet).samples.index


@pytest.mark.parametrize(
    "names",
    [
        "A B C D F T",
        "SD LR CV JB Max SE",
        "GC1 GC2 GC3 SD_1 SD_2 SD_3",
        "P1 P2 P3 P4 B T",
        "P1_start P1_end P2_start P2_end T_total B_total",
        "min_0 min_30 min_60 stat1 stat3 chr21",
    ],
)
def test_samples_whose_names_resemble_such_facts(names, write):
    table = LOGS.iloc[:, :6].set_axis(names.split(), axis=1)
    assert list(read_cohort(write(table)).samples.index) == names.split()


def test_nanostrings_controls_are_left_out_unless_a_model_has_them(write):
    probes = ["POS_A(128)", "NEG_B", "Neg1", "POSTN", "NEGR1", *GENES[5:]]
    classes = ["Positive", "Negative", "Negative", *["Endogenous"] * 76, "Positive"]
    path = write(COUNTS.set_axis(pd.MultiIndex.from_arrays([classes, probes], names=["CodeClass", "Name"])))
    read = read_cohort(path)
    assert list(read.genes) == probes[3:] and "3 control probes" in str(read.notes)
    assert list(read_cohort(path, known_genes=pd.Index(probes[1:])).genes) == probes[1:]


@pytest.mark.parametrize("labels", [STATUS, [int(label == "a") for label in STATUS]])
@pytest.mark.parametrize("levels", [[0, 1], [1, 0]])
def test_a_merged_heading_labels_every_sample_under_it(levels, labels, write):
    heading = pd.MultiIndex.from_arrays([labels, IDS], names=["status", "sample"]).reorder_levels(levels)
    table = COUNTS.set_axis(heading, axis=1)
    for path in (write(table, "a.xlsx"), write(table.T, "b.xlsx"), write(table, "c.xlsx", startrow=2, startcol=1)):
        read = read_cohort(path)
        assert read.samples["status"].to_dict() == dict(zip(IDS, labels, strict=True)) and list(read.genes) == GENES


def test_merged_cells_in_a_sheet(write):
    sheet = pd.DataFrame({"status": STATUS, "sample": IDS, "age": 50}).set_index(["status", "sample"])
    assert list(read_cohort(write(COUNTS), write(sheet, "sheet.xlsx")).samples["status"]) == STATUS


def test_a_row_of_labels_with_gaps_is_kept(write):
    labels = ["a", "", "", "b", "", "", "a", "", "", "", "", "b"]
    heading = pd.MultiIndex.from_arrays([labels, IDS], names=["status", "sample"])
    assert list(read_cohort(write(COUNTS.set_axis(heading, axis=1))).samples["status"].fillna("")) == labels


def test_a_models_genes_choose_the_column_under_another_kind_of_id(write, monkeypatch):
    symbols = ["TP53", "EGFR", "MYC", "KRAS"]
    model = pd.Index(["ENSG00000141510", "ENSG00000146648", "ENSG00000136997", "ENSG00000133703"])
    probes = [f"ILMN_{number}" for number in range(4)]
    path = write(COUNTS[:4].set_axis(pd.MultiIndex.from_arrays([probes, symbols], names=["probe", "symbol"])))
    assert list(read_cohort(path, known_genes=model).genes) == symbols
    # Ordinary reads never load the table of human genes.
    monkeypatch.delattr(human_genes, "human_genes")
    assert list(read_cohort(path).genes) == probes
    assert list(read_cohort(path, known_genes=pd.Index(symbols)).genes) == symbols
