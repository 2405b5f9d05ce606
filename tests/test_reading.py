import datetime
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cage_torch import InputError, read_cohort
from cage_torch.cohort import cohort
from cage_torch.io.readers import cells

GENES, IDS = ["TP53", "NA", "GC", "g4"], ["01005", "NA", "TCGA-A3-3358"]
VALUES = np.array([[1.5, 2.25, -3], [4, np.nan, 6.125], [7.5, 8, 9], [1000.5, 0, 12]])
MATRIX = pd.DataFrame(VALUES, pd.Index(GENES, name="gene"), IDS)
CSV = MATRIX.to_csv()
SHEET = "sample,status\nTCGA-A3-3358,b\nextra,a\nNA,a\n01005,c\n"


@pytest.fixture
def file(tmp_path):
    def write(content, name="matrix.csv"):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


def assert_clean(read, ids=IDS):
    assert list(read.genes) == GENES and list(read.samples.index) == ids
    np.testing.assert_array_equal(read.expression, VALUES.T)
    assert list(read.samples["status"]) == ["c", "a", "b"]


SPELLINGS = {
    "clean": CSV,
    "tabs": MATRIX.to_csv(sep="\t", na_rep="NA"),
    "bars": MATRIX.to_csv(sep="|", na_rep="null"),
    "decimal commas": MATRIX.to_csv(sep=";", decimal=","),
    "quoted decimal commas": MATRIX.to_csv(decimal=","),
    "thousands": CSV.replace("1000.5", '"1,000.5"'),
    "European thousands": MATRIX.to_csv(sep=";", decimal=",").replace("1000,5", "1.000,5"),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old Mac lines": CSV.replace("\n", "\r"),
    "titles": "Study 7, final\n\n# exported today\n" + CSV,
    "padded title": "Study 7,,,\n,,,\n" + CSV,
    "Excel's separator line": "sep=;\n" + MATRIX.to_csv(sep=";"),
    "empty rows and a footer": CSV.replace("\n", "\n\n,,,\n") + "Source: our lab\n",
    "spaces": CSV.replace(",", " , "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": "".join(f",{line}\n" for line in CSV.splitlines()),
    "all quoted": MATRIX.to_csv(quoting=1),
    "R's short header": MATRIX.to_csv(sep="\t", index_label=False, quoting=2),
    "R's spaces": MATRIX.to_csv(sep=" ", index_label=False, na_rep="NA"),
    "IDs in the last column": MATRIX.assign(gene=GENES).to_csv(index=False),
    "row counter": MATRIX.reset_index().to_csv(),
    "commented header": "#" + CSV,
    "repeated header": CSV + CSV.partition("\n")[0] + "\n",
    "annotations": MATRIX.assign(Entrez_Gene_Id=range(4), Length=9, about='a, "b"\nc').to_csv(),
    "totals": CSV + "Total,1,2,3\n__no_feature,1,2,3\n",
    "statistics": CSV + "Mean,1,2,3\nSD,1,2,3\nMax,1,2,3\nStd. Dev,1,2,3\n",
    "statistics in another order": CSV + "Min,1,2,3\nMax,1,2,3\nMean,1,2,3\n",
    "samples in rows": MATRIX.T.to_csv(),
    "samples in rows, with annotations": MATRIX.T.assign(age=[50, 60, 70], site="x").to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(spelling, file):
    assert_clean(read_cohort(file(SPELLINGS[spelling]), file(SHEET, "sheet.csv")))


@pytest.mark.parametrize("rows", ["MAX,1,2,3\nTotal,1,2,3\n", "Total,1,2,3\nMAX,1,2,3\nMYC2,1,2,3\n", "MAX,1,2,3\n"])
def test_a_gene_that_is_named_like_a_statistic_stays(rows, file):
    assert "MAX" in read_cohort(file(CSV + rows), file(SHEET, "sheet.csv")).genes


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET.replace(",", ";"),
        "Patients of study 7\n\n" + SHEET.replace(",", "\t") + "\t\n",
        "Exported:,today\n" + SHEET,
        SHEET.replace("TCGA-A3-3358", "TCGA.A3.3358").replace("01005", "X01005"),
        SHEET.replace("TCGA-A3-3358", "tcga-a3-3358-01a").replace("01005", "1005"),
        SHEET + "NA,a\n",
        "tube,status,age,\nTCGA-A3-3358,b,1,late\nNA,a,2,\n01005,c,3,thawed\n",
        "status,id\nb,TCGA-A3-3358\na,NA\nc,01005\n",
        '"status"\n"TCGA-A3-3358" "b"\n"NA" "a"\n"01005" "c"\n',
    ],
)
def test_a_sheet_joins_by_id_however_it_was_saved(sheet, file):
    assert_clean(read_cohort(file(CSV, "matrix.csv.gz"), file(sheet, "sheet.txt")))


@pytest.mark.parametrize("frame", [MATRIX, MATRIX.T.rename_axis("sample")], ids=["rows", "columns"])
def test_parquet_and_workbooks(frame, file, tmp_path):
    sheet = pd.read_csv(file(SHEET, "sheet.csv"), dtype=str, keep_default_na=False)
    frame.to_parquet(tmp_path / "indexed.parquet")
    frame.reset_index().to_parquet(tmp_path / "plain.parquet")
    sheet.to_parquet(tmp_path / "sheet.parquet")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        sheet.to_excel(book, sheet_name="patients", index=False)
        frame.to_excel(book, sheet_name="values", startrow=2, startcol=1)
    assert_clean(read_cohort(tmp_path / "indexed.parquet", tmp_path / "sheet.parquet"))
    assert_clean(read_cohort(tmp_path / "plain.parquet", tmp_path / "sheet.csv"))
    assert_clean(read_cohort(tmp_path / "book.xlsx", tmp_path / "book.xlsx"))


@pytest.mark.parametrize("sparse", [False, True])
def test_h5ad(sparse, tmp_path):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    obs = pd.DataFrame({"status": pd.Categorical(["c", "a", "b"])}, IDS)
    anndata.AnnData(csr_matrix(VALUES.T) if sparse else VALUES.T, obs, pd.DataFrame(index=GENES)).write_h5ad(
        tmp_path / "a.h5ad"
    )
    assert_clean(read_cohort(tmp_path / "a.h5ad"))


def test_gct_and_cls(file):
    described = MATRIX.assign(Description="1").iloc[:, [3, 0, 1, 2]].to_csv(sep="\t", na_rep="NaN")
    old = file("#1.2\n4\t3\n" + described, "a.gct")
    assert list(read_cohort(old, file("3 2 1\n# ALL AML\nAML ALL AML\n", "a.cls")).samples["label"]) == [
        "AML",
        "ALL",
        "AML",
    ]
    new = read_cohort(
        file(
            "#1.3\n4\t3\t1\t2\n" + described.replace("\n", "\nstatus\t\tc\ta\tb\ndose\t\t1\t2\t-666\n", 1),
            "b.gct",
        )
    )
    assert_clean(new)
    np.testing.assert_array_equal(new.samples["dose"], [1, 2, np.nan])
    with pytest.raises(InputError, match="truncated"):
        read_cohort(file("#1.2\n5\t3\n" + described, "a.gct"))


SERIES = (
    '!Series_title\t"A study"\n\n!Sample_title\t"one\rline"\t"two"\t"three"\n'
    '!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"\n!Sample_status\t"Public"\t"Public"\t"Public"\n'
    '!Sample_characteristics_ch1\t"status: c"\t"age: 60"\t""\n'
    '!Sample_characteristics_ch1\t"age: 50"\t"Status: a"\t"status: b"\n'
    "!series_matrix_table_begin\n{}!series_matrix_table_end\n"
)
GSM = MATRIX.set_axis(["GSM1", "GSM2", "GSM3"], axis=1).rename_axis("ID_REF")


def test_geo_series_matrices(file):
    read = read_cohort(file(SERIES.format(GSM.to_csv(sep="\t", na_rep="null")), "series.txt.gz"))
    assert_clean(read, list(GSM.columns))
    np.testing.assert_array_equal(read.samples["age"], [50, 60, np.nan])
    empty = file(SERIES.format(GSM[:0].to_csv(sep="\t")), "empty.txt")
    assert_clean(read_cohort(file(GSM.to_csv()), empty), list(GSM.columns))
    assert list(
        read_cohort(file(GSM.set_axis(["three", "two", "x"], axis=1).to_csv()), empty).samples["status"][:2]
    ) == ["b", "a"]
    with pytest.raises(InputError, match="no expression table"):
        read_cohort(empty)
    with pytest.raises(InputError, match="truncated"):
        read_cohort(file(SERIES.format(GSM.to_csv(sep="\t"))[:-30], "cut.txt"))


def test_featurecounts_columns_are_not_patients(file):
    table = (
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tbam/s1.bam\tbam/s2.sorted.bam\n"
        "A\t1\t5\t9\t+\t4\t7\t0\nB\t1;1\t5;6\t9;9\t+;+\t4\t1\t2\n"
    )
    read = read_cohort(file(table), file("run,label\ns2,x\ns1,y\n", "sheet.csv"))
    assert read.expression.tolist() == [[7, 1], [0, 2]] and list(read.samples["label"]) == ["y", "x"]


def test_a_sample_may_be_named_like_an_annotation(file):
    read = read_cohort(file("gene,X,Y,Treatment,Z\ng,1,2,3,4\nh,5,6,7,8\n"))
    assert read.to_frame()["g"].to_dict() == {"X": 1, "Y": 2, "Treatment": 3, "Z": 4}


def test_labels_inside_the_table(file):
    across = read_cohort(file("id,g1,relapsed,g2\na,1.5,0,2\nb,2.5,1,3\n"), label="Relapsed")
    down = read_cohort(file("gene,a,b\nrelapsed,no,yes\nlabel,0,1\ng1,1.5,2.5\ng2,2,3\n"))
    unnamed = read_cohort(file("g1,g2,class\n1.5,2,x\n2.5,3,y\n"))
    for read in (across, down, unnamed):
        assert list(read.genes) == ["g1", "g2"] and read.expression.tolist() == [[1.5, 2], [2.5, 3]]
    assert list(across.samples["relapsed"]) == list(down.samples["label"]) == [0, 1]
    assert list(down.samples["relapsed"]) == ["no", "yes"]


def test_a_sample_may_start_with_a_thousand_empty_cells(file, monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 500)
    read = read_cohort(file("gene\ta\tb\n" + "".join(f"g{n}\t1\t{n if n > 1100 else ''}\n" for n in range(1200))))
    assert read.expression.shape == (2, 1200) and read.expression[1, -1] == 1199


def test_duplicate_genes_are_averaged_and_identical_copies_of_a_sample_dropped(file):
    read = read_cohort(file("gene,a,b,a\ng,1,,1\nh,5,6,5\ng,3,4,3\n"))
    assert read.to_frame().to_dict("index") == {"a": {"g": 2, "h": 5}, "b": {"g": 4, "h": 6}}
    assert "repeated gene" in str(read.notes) and "duplicate" in str(read.notes)


def test_symbols_that_excel_made_dates(file, tmp_path):
    read = read_cohort(file("gene,a,b\n2-Sep,1,2\nMar-05,1,2\n1-Mar,3,4\n1-Mar,5,6\nOCT4,1,2\n"))
    assert list(read.genes) == ["SEPT2", "MARCH5", "OCT4"] and "1-Mar" in read.notes[-1]
    pd.DataFrame({"gene": [datetime.datetime(2020, 9, 7), "TP53"], "a": [1, 2]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert list(read_cohort(tmp_path / "a.xlsx").genes) == ["SEPT7", "TP53"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CSV.replace("8.0", "low"), "a.csv", "line 4.*'GC'.*'NA'.*'low'"),
        (CSV.replace("8.0", "-Inf"), "a.csv", "'GC' is infinite in sample 'NA'"),
        (CSV[:-6], "a.csv", "line 5.*truncated"),
        (CSV.replace("8.0", "8,0"), "a.csv", "line 4.*5 cells"),
        ("gene,a,b\ng,1,2,3\nh,4,5,6\n", "a.csv", "sample number 3 has values but no ID"),
        ("gene,a,a\ng,1,2\n", "a.csv", "duplicate sample ID 'a'"),
        ("x,a,b\nc,1,2\nd,3,4\n", "a.csv", "genes_in='"),
        ("gene\ta\tb\ng\t1,234\t12\n", "a.tsv", "'1,234'.*decimal='"),
        ("gene;a;b\ng;1.234;12\n", "a.csv", "'1.234'.*decimal='"),
        (SHEET, "a.csv", "no expression values"),
        ("", "a.csv", "no table"),
        ("gene,a,b\n", "a.csv", "no rows"),
        (b"\x1f\x8b", "a.rds", "write.csv"),
        (b"%PDF\xff\x00\x01", "a.pdf", "not UTF-8"),
        *((CSV, f"a.{ending}", "truncated") for ending in ("h5", "h5ad", "xlsx", "parquet", "bz2")),
    ],
)
def test_a_fault_is_named(content, name, message, file):
    with pytest.raises(InputError, match=message):
        read_cohort(file(content, name))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("sample,status\nx,a\ny,b\n", "No sample ID.*01005"),
        (SHEET + "NA,b\n", "NA 2 times.*status"),
        (SHEET.partition("\n")[2], "no header"),
        ("a,b,status\n01005,NA,x\nNA,01005,y\n", "id_column="),
    ],
)
def test_a_fault_in_the_sheet_is_named(sheet, message, file):
    with pytest.raises(InputError, match=message):
        read_cohort(file(CSV), file(sheet, "sheet.csv"))


def test_a_truncated_gzip_file_is_refused(file, tmp_path):
    (tmp_path / "a.gz").write_bytes(file(CSV * 50, "b.gz").read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_cohort(tmp_path / "a.gz")


def test_the_size_limit_stops_the_reading_early(file, monkeypatch):
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(cohort, "MAX_VALUES", 200)
    with pytest.raises(InputError, match="too large"):
        read_cohort(file("gene,a,b\n" + "".join(f"g{n},1,2\n" for n in range(999)) + "never,read\n"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.booleans(),
    st.sampled_from([0, 1, 2]),
)
def test_whatever_pandas_writes_is_read_back(file, monkeypatch, seed, separator, decimal, transposed, quoting):
    monkeypatch.setattr(cells, "BLOCK_CHARACTERS", 64)
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rng.integers(2, 90), rng.integers(2, 9))) * 10.0 ** rng.integers(-6, 6)
    values[1:][rng.random(values[1:].shape) < 0.1] = np.nan
    frame = pd.DataFrame(values, [f'g{n},"é";x' for n in range(len(values))], [f"0{n}" for n in range(values.shape[1])])
    text = (frame.T if transposed else frame).to_csv(sep=separator, decimal=decimal, quoting=quoting, na_rep="NA")
    read = read_cohort(file(text), genes_in="columns" if transposed else "rows")
    assert list(read.genes) == list(frame.index) and list(read.samples.index) == list(frame.columns)
    np.testing.assert_allclose(read.expression, values.T, rtol=1e-6)


@pytest.mark.parametrize(
    ("matrix", "sheet", "shape", "column"),
    [
        ("geo/GSE14520-GPL571_series_matrix.txt.gz", None, (43, 22268), "Tissue"),
        ("geo/GSE42872_series_matrix.txt.gz", None, (6, 33297), "title"),
        ("geo/GSE285754_series_matrix.txt.gz", None, (18, 757), "ev treatment"),
        ("geo/gse201926_raw_counts.tsv.gz", "geo/gse201926_series_matrix.txt.gz", (12, 39376), "phenotype"),
        ("gct/Leukemia_hgu95av2.gct.gz", "gct/Leukemia.cls", (48, 12564), "label"),
        ("gct/test_p100.gct", None, (96, 96), "cell_id"),
        ("counts/kich-rsem-count-tcga-t.txt.gz", None, (60, 20242), None),
        ("counts/featurecounts.txt", None, (8, 20), None),
        ("xena/miRNA_HiSeq_gene.gz", "xena/KIRC_clinicalMatrix.gz", (311, 2048), "sample_type"),
        (
            "cbioportal/data_expression_median.txt",
            "cbioportal/data_clinical_samples.txt",
            (526, 6),
            "PATIENT_ID",
        ),
    ],
)
def test_real_files(matrix, sheet, shape, column, shared):
    read = read_cohort(shared / "formats" / matrix, sheet and shared / "formats" / sheet)
    assert read.expression.shape == shape
    assert column is None or read.samples[column].notna().mean() > 0.9


@pytest.mark.parametrize("name", ["patient", "Participant ID", "individual", "donor_id", "case_id"])
def test_a_sheet_joined_by_patient_still_names_the_patients(name, file):
    barcodes = ["TCGA-A3-3306-01", "TCGA-A3-3306-11", "TCGA-A3-3307-01"]
    matrix = file(f"gene,{','.join(barcodes)}\ng,1,2,3\nh,4,5,6\n")
    read = read_cohort(matrix, file(f"{name},label\nTCGA-A3-3307,x\nTCGA-A3-3306,y\n", "sheet.csv"))
    assert list(read.samples[name]) == [barcode[:12] for barcode in barcodes]
