"""Which columns hold the IDs and the values, and how a sheet is joined."""

import doctest
import io

import numpy as np
import pandas as pd
import pytest

from cage_torch import InputError, read_cohort, save_cohort
from cage_torch.io import read as read_module
from cage_torch.outcomes.classes.labels import guess_label, read_labels

GENES = [f"AB{letter}" for letter in "CDEFGHIJKLMN"]
ENSEMBL = [f"ENSG{number:011}" for number in range(1, 13)]
IDS = ["K01", "K02", "K03", "K04"]
COUNTS = pd.DataFrame(np.random.default_rng(0).permutation(900)[:48].reshape(12, 4), columns=IDS)
SHEET = "sample,status\nK04,b\nK03,a\nK02,b\nK01,a\n"
SHUFFLED = [5, 3, 9, 1, 12, 7, 2, 11, 4, 8, 10, 6]
ENTREZ = [1000 + 37 * number for number in SHUFFLED]
PROSE = [f"protein number {number}" for number in range(12)]


def table(**margin):
    return pd.concat([pd.DataFrame(margin).rename(columns={"_": ""}), COUNTS], axis=1)


@pytest.fixture
def file(tmp_path):
    def write(content, name="matrix.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if name.endswith(".parquet"):
            content.to_parquet(path)
        elif name.endswith(".xlsx"):
            content.to_excel(path, index=False)
        elif name.endswith(".gct"):
            sizes = f"#1.3\n12\t4\t{content.shape[1] - 5}\t0\n"
            path.write_text(sizes + content.to_csv(sep="\t", index=False))
        else:
            path.write_text(content if isinstance(content, str) else content.to_csv(index=False), "utf-8")
        return path

    return write


def test_the_example_in_the_docstring():
    outcome = doctest.testmod(read_module)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "gct"])
@pytest.mark.parametrize(
    ("margin", "expected"),
    [
        ({"_": SHUFFLED, "Gen": GENES}, "Gen"),
        ({"ID": range(1, 13), "kind": ["x", "y"] * 6, "Name": GENES}, "Name"),
        ({"Name": range(1, 13), "Description": GENES}, "Description"),
        ({"Name": ENTREZ, "Description": GENES}, "Name"),
        ({"Name": PROSE, "whatever": ENSEMBL}, "whatever"),
        ({"about": PROSE, "Entrez ID": ENTREZ}, "Entrez ID"),
        ({"GeneID": ENTREZ, "Symbol": GENES}, "GeneID"),
        ({"symbol": GENES[:6] * 2, "probe": ENSEMBL}, "probe"),
        ({"gene": range(1, 13)}, "gene"),
    ],
)
def test_the_gene_column_is_chosen_by_evidence(margin, expected, ending, file):
    read = read_cohort(file(table(**margin), f"a.{ending}"), file(SHEET, "sheet.csv"))
    assert list(read.genes) == list(map(str, margin[expected])) and f"column '{expected}'" in str(read.notes)
    pd.testing.assert_frame_equal(
        read.to_frame().set_axis(range(12), axis=1), COUNTS.T, check_dtype=False, check_names=False
    )


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_sample_may_stand_before_the_gene_ids(ending, file):
    read = read_cohort(file(COUNTS.assign(gene=GENES).rename(columns={"K01": "ctrl"}), f"a.{ending}"))
    assert list(read.samples.index) == ["ctrl", *IDS[1:]] and (read.values == COUNTS.T.to_numpy()).all()


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("margin", "message"),
    [
        ({}, "no gene IDs.*'K01'"),
        ({"_": range(12)}, "no gene IDs.*numbers the rows"),
        ({"kind": list("wxyz") * 3}, "no gene IDs.*12 rows into 4"),
        ({"gene": ["x", "y"] * 6}, "no gene IDs.*12 rows into 2"),
        ({"about": PROSE[:11] + PROSE[:1]}, "no gene IDs.*12 rows into 11"),
        ({"one": GENES, "two": GENES[::-1]}, "'one'.*'two'.*gene_column='one'"),
    ],
)
def test_it_asks_where_no_column_is_plainly_the_genes(margin, message, ending, file):
    with pytest.raises(InputError, match=message):
        read_cohort(file(table(**margin), f"a.{ending}"), file(SHEET, "sheet.csv"))


def test_a_setting_or_a_model_chooses_the_gene_column(file):
    path = file(table(_=SHUFFLED, gene_id=ENSEMBL, gene_name=GENES, spot=ENTREZ))
    assert list(read_cohort(path, gene_column="Spot").genes) == list(map(str, ENTREZ))
    path = file(table(_=SHUFFLED, gene_id=ENSEMBL, gene_name=GENES))
    assert list(read_cohort(path, known_genes=pd.Index([*GENES[:3], *map(str, range(99))])).genes) == GENES
    with pytest.raises(InputError, match="Did you mean 'gene_name'"):
        read_cohort(path, gene_column="gene_nam")


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_the_sample_column_is_chosen_by_evidence(ending, file):
    wide = COUNTS.T.set_axis([*GENES[:10], "GC", "TP53"], axis=1).reset_index(drop=True)
    margin = pd.DataFrame({"X": [1, 2, 3, 4], "arm": ["x", "y"] * 2, "mouse": IDS})
    read = read_cohort(file(pd.concat([margin, wide], axis=1), f"a.{ending}"))
    assert list(read.samples.index) == IDS and list(read.samples) == ["arm", "mouse"] and list(read.genes) == list(wide)
    numbered = read_cohort(file(wide.assign(sample_id=[501, 502, 504, 503]), f"b.{ending}"))
    assert list(numbered.samples.index) == ["501", "502", "504", "503"] and list(numbered.genes) == list(wide)
    unnamed = read_cohort(file(wide, f"c.{ending}"))
    assert (unnamed.values == wide.to_numpy()).all() and unnamed.samples.index[0] == "row_1"


@pytest.mark.parametrize("levels", [[0, 1], [1, 0]])
@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_header_of_two_rows(levels, ending, tmp_path):
    columns = pd.MultiIndex.from_arrays([IDS, list("abab")], names=["sample", "status"]).reorder_levels(levels)
    frame = COUNTS.set_axis(columns, axis=1).set_axis(pd.Index(GENES, name="gene"))
    getattr(frame, "to_excel" if ending == "xlsx" else f"to_{ending}")(tmp_path / f"a.{ending}")
    read = read_cohort(tmp_path / f"a.{ending}")
    assert list(read.genes) == GENES and read.samples["status"].to_dict() == dict(zip(IDS, "abab", strict=True))


def test_rows_without_a_gene_id_are_left_out(file):
    read = read_cohort(file(table(gene=["NA", "NA.1", "NA.2", "---", "#N/A", "", *GENES[6:]])))
    assert list(read.genes) == GENES[6:] and "6 genes that have no ID" in str(read.notes)


def test_an_empty_twin_changes_nothing_alone_or_in_a_batch(file):
    assert read_cohort(file("gene,a,b,c\ng,8,6,0\nh,1,1,1\ng,0,2,0\n")).to_frame()["g"].tolist() == [8, 4, 0]
    assert read_cohort(file("gene,a\ng,8\nh,1\ng,0\n")).to_frame()["g"].tolist() == [8]
    model = pd.Index([f"{ENSEMBL[0]}.4", f"{ENSEMBL[0]}.4_PAR_Y"])
    stripped = read_cohort(file(f"gene,a\n{ENSEMBL[0]},8\n{ENSEMBL[0]},0\n"), known_genes=model)
    assert stripped.values[0, stripped.find_genes(model)].tolist() == [8, 0]


ONE_SAMPLE = {
    "P7.tsv": "# gene-model\ngene_id\tgene_name\tunstranded\tstranded_first\ttpm_unstranded\nN_unmapped\t\t9\t9\t\n"
    "g1\tA\t10\t4\t1.5\ng2\tB\t20\t9\t2.5\n",
    "P7ReadsPerGene.out.tab": "N_unmapped\t9\t9\t9\nN_noFeature\t3\t4\t5\ng1\t10\t4\t6\ng2\t20\t9\t11\n",
    "P7/quant.genes.sf": "Name\tLength\tEffectiveLength\tTPM\tNumReads\ng1\t90\t70\t1.5\t10\ng2\t80\t60\t2.5\t20\n",
    "P7/abundance.tsv": "target_id\tlength\teff_length\test_counts\ttpm\ng1\t90\t70\t10\t1.5\ng2\t80\t60\t20\t2.5\n",
    "P7.genes.results": "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n"
    "g1\tt1,t2\t90\t70\t10\t1.5\t3\ng2\tt3\t80\t60\t20\t2.5\t4\n",
    "P7.counts.txt": "# Program:featureCounts\nGeneid\tChr\tLength\tx/y.bam\ng1\t1\t90\t10\ng2\t1\t80\t20\n",
    "P7.txt": "g1\t10\ng2\t20\n__no_feature\t5\n",
    "P7.htseq.counts": "g1\t\t10\ng2\tB\t20\n__no_feature\t\t5\n",
}


@pytest.mark.parametrize("name", ONE_SAMPLE)
def test_one_patients_file_gives_one_sample_of_counts(name, file):
    assert read_cohort(file(ONE_SAMPLE[name], name)).to_frame().to_dict("index") == {"P7": {"g1": 10, "g2": 20}}


def test_a_setting_chooses_another_measure(file):
    read = read_cohort(file(ONE_SAMPLE["P7/quant.genes.sf"], "P7.sf"), value_column="tpm")
    assert read.values.tolist() == [[1.5, 2.5]] and "column 'TPM'" in str(read.notes)
    paired = file("gene,a_TPM,a_count,b_TPM,b_count\ng1,1.5,10,2.5,20\ng2,3.5,30,4.5,40\n")
    assert read_cohort(paired).to_frame()["g1"].to_dict() == {"a": 10, "b": 20}
    assert read_cohort(paired, value_column="TPM").to_frame()["g1"].to_dict() == {"a": 1.5, "b": 2.5}


@pytest.mark.parametrize(
    "header",
    [
        "a,Detection Pval,b,Detection Pval",
        "a,Detection.Pval,b,Detection.Pval.1",
        "a,a_Detection_P,b,b_Detection_P",
        "a.AVG_Signal,a.Detection Pval,b.AVG_Signal,b.Detection Pval",
        "AVG_Signal-a,Detection-a,AVG_Signal-b,Detection-b",
    ],
)
def test_detection_p_values_are_not_samples(header, file):
    read = read_cohort(file(f"ID_REF,{header}\nILMN_1,90,0.5,80,0.1\nILMN_2,70,0,60,1\n"))
    assert read.to_frame()["ILMN_1"].to_dict() == {"a": 90, "b": 80}


def test_samples_may_have_the_names_of_measures_in_theirs(file):
    names = ["high_count", "low_signal", "ct_1", "ct_2", "ko_1"]
    assert list(read_cohort(file(f"gene,{','.join(names)}\ng,1,2,3,4,5\nh,1,2,3,4,6\n")).samples.index) == names


def test_a_matrix_without_a_header_is_refused(file):
    with pytest.raises(InputError, match="no header"):
        read_cohort(file(table(gene=GENES).to_csv(index=False, header=False)))


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("names", [("Target Name", "Sample Name", "CT"), ("Var1", "Var2", "value")])
def test_a_long_table(names, ending, file):
    gene, sample, value = names
    long = table(**{gene: ENSEMBL}).melt(gene, var_name=sample, value_name=value)
    long = long.assign(status=long[sample].map(dict(zip(IDS, "abab", strict=True))))[[sample, "status", gene, value]]
    read = read_cohort(file(long.sample(frac=1, random_state=0), f"a.{ending}"))
    assert (read.to_frame().loc[IDS, ENSEMBL].to_numpy() == COUNTS.T.to_numpy()).all()
    assert list(read.samples.loc[IDS, "status"]) == list("abab")


@pytest.mark.parametrize(
    "pattern",
    [
        "aln/{}Aligned.sortedByCoord.out.bam",
        "aln.{}_Aligned.sortedByCoord.out.bam",
        "{}/accepted_hits.bam",
        "C:\\runs\\{}_S1_L001.markdup.bam",
        "{}ReadsPerGene.out.tab",
        "{}_sorted",
    ],
)
def test_file_names_join_to_the_ids_inside_them(pattern, file):
    named = table(gene=GENES).rename(columns={name: pattern.format(name) for name in IDS})
    assert list(read_cohort(file(named), file(SHEET, "sheet.csv")).samples["status"]) == list("abab")
    files = pd.read_csv(io.StringIO(SHEET)).assign(sample=lambda sheet: sheet["sample"].map(pattern.format))
    assert list(read_cohort(file(table(gene=GENES)), file(files, "sheet.csv")).samples["status"]) == list("abab")


@pytest.mark.parametrize("counter", ["ID", "sample", "", "No."])
def test_a_row_counter_is_never_joined_on_unasked(counter, file):
    matrix = file("gene,1,2,3,4\ng,1,2,3,4\nh,5,6,7,9\n")
    sheet = file(f"{counter},Mouse,status\n1,2,a\n2,4,a\n3,1,b\n4,3,b\n", "sheet.csv")
    with pytest.raises(InputError, match=r"id_column='Mouse'"):
        read_cohort(matrix, sheet)
    read = read_cohort(matrix, sheet, id_column="Mouse")
    assert list(read.samples["status"]) == list("baba") and "on its column 'Mouse'" in str(read.notes)


def test_numbered_samples_and_a_sheets_row_numbers(file):
    matrix = file("gene,1,2,3,4\ng,1,2,3,4\nh,5,6,7,9\n")
    with pytest.raises(InputError, match="only the row numbers"):
        read_cohort(matrix, file(",sample,status\n1,K2,a\n2,K4,a\n3,K1,b\n4,K3,b\n", "sheet.csv"))
    named = read_cohort(matrix, file(",sample,status\n1,2,a\n2,4,a\n3,1,b\n4,3,b\n", "sheet.csv"))
    assert list(named.samples["status"]) == list("baba")


def test_a_column_that_differs_between_a_samples_rows_stops_whatever_uses_it(file, tmp_path):
    rows = [(f"SRR{n}{run}", name, "ab"[n % 2], "xy"[n // 2], run) for n, name in enumerate(IDS) for run in range(5)]
    sheet = pd.DataFrame(rows, columns=["Run", "GSM", "disease", "arm", "lane"])
    sheet.loc[1, "disease"] = "b"
    save_cohort(read_cohort(file(table(gene=GENES)), file(sheet, "sheet.csv")), tmp_path / "stored.h5")
    read = read_cohort(tmp_path / "stored.h5")
    assert list(read_labels(read.with_column("arm", "column")[0].samples["arm"])) == list("xxyy")
    for column in ("disease", "lane"):
        with pytest.raises(InputError, match=f"K01.*different values of '{column}'"):
            read.with_column(column, "column")
    with pytest.raises(InputError, match=r"K01.*different values of 'disease'"):
        read_labels(read.samples[guess_label(read.samples.drop(columns="arm"))])
    with pytest.raises(InputError, match="different values of 'patient'"):
        read_cohort(file(table(gene=GENES)), file(sheet.rename(columns={"Run": "patient"}), "sheet.csv"))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("tumor tumor NORMAL NORMAL", "Tumor Tumor Normal Normal"),
        ("T T N N", "Tumor Tumor Normal Normal"),
        ("0 1 1 0", "Normal Tumor Tumor Normal"),
        ("1 2 2 1", "Normal Tumor Tumor Normal"),
        ("cancer cancer healthy healthy", "cancer cancer healthy healthy"),
        ("1 1 0 0", None),
        ("2 1 1 2", None),
    ],
)
def test_cls_labels(labels, expected, file):
    paths = file(table(Name=GENES), "a.gct"), file(f"4 2 1\n# Normal Tumor\n{labels}\n", "a.cls")
    if expected is None:
        with pytest.raises(InputError, match=r"ambiguous.*class names"):
            read_cohort(*paths)
    else:
        assert list(read_cohort(*paths).samples["label"]) == expected.split()


def test_a_second_header_of_measures(file):
    text = "Hybridization REF,a,a,b,b\ngene_id,scaled_estimate,raw_count,scaled_estimate,raw_count\ng1,.1,1,.2,2\n"
    assert read_cohort(file(text)).to_frame()["g1"].to_dict() == {"a": 1, "b": 2}
    text = "Hybridization REF,a,b\ngene_id,normalized_count,normalized_count\ng1,1,2\n"
    assert read_cohort(file(text)).to_frame()["g1"].to_dict() == {"a": 1, "b": 2}


def test_it_asks_which_of_a_matrixs_columns_to_join_on(file):
    paths = file("tube,partner,TP53\nK01,K02,1\nK02,K01,2\n"), file(SHEET, "sheet.csv")
    with pytest.raises(InputError, match=r"id_column='tube'"):
        read_cohort(*paths)
    assert read_cohort(*paths, id_column="partner").to_frame()["TP53"].to_dict() == {"K02": 1, "K01": 2}
    with pytest.raises(InputError, match="no column"):
        read_cohort(file(table(gene=GENES)), paths[1], id_column="tube")
