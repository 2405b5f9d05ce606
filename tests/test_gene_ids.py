"""Genes across platforms. The answers are well-known genes, written out here and not taken from the bundled table."""

import gzip

import numpy as np
import pandas as pd
import pytest

from cage_torch import load_leukemia
from cage_torch.cohort import human_genes
from cage_torch.cohort.cohort import Cohort
from cage_torch.cohort.gene_ids import match_genes, symbols_of
from cage_torch.errors import InputError
from cage_torch.io.gene_map import read_gene_map

GENES = [
    ("TP53", "LFS1", 7157, "ENSG00000141510"),
    ("ERBB2", "HER2", 2064, "ENSG00000141736"),
    ("KMT2A", "MLL", 4297, "ENSG00000118058"),
    ("EGFR", "ERBB1", 1956, "ENSG00000146648"),
    ("SEPTIN9", "SEPT9", 10801, "ENSG00000184640"),
    ("CXCL8", "IL8", 3576, "ENSG00000169429"),
    ("HLA-A", "HLAA", 3105, "ENSG00000206503"),
    ("NSD2", "WHSC1", 7468, "ENSG00000109685"),
]
SYMBOLS = [gene[0] for gene in GENES]
STYLES = [
    "{symbol}",
    "{old}",
    "{entrez}",
    "{entrez}.0",
    "X{entrez}",
    "{entrez}_at",
    "{ensembl}",
    "{ensembl}.5",
    "{ensembl}_at",
    "{old}|{entrez}",
    "{symbol} ({entrez})",
    "{ensembl}.5|{symbol}",
    "{symbol}_{ensembl}",
]


def written(style):
    return pd.Index([style.format(symbol=s, old=o, entrez=n, ensembl=e) for s, o, n, e in GENES])


def found(wanted, offered):
    return match_genes(pd.Index(wanted), pd.Index(offered)).position.tolist()


@pytest.mark.parametrize("style", STYLES)
def test_every_style_of_id_finds_every_other(style):
    for other in STYLES:
        assert found(written(style), written(other)[::-1]) == list(range(len(GENES)))[::-1], other


def test_respelled_ids_match_in_any_species():
    wanted = ["H2-K1", "Actb", "ENSMUSG00000059552.3", "22059.0", "ENSMUSG00000029580|Actg1"]
    assert found(wanted, ["22059", "ENSMUSG00000059552.9", "ACTB", "H2.K1", "ENSMUSG00000029580"]) == [3, 2, 1, 0, 4]


def test_the_note_counts_each_way():
    match = match_genes(pd.Index(["TP53", "MLL", "IL8", "MYC"]), pd.Index(["KMT2A", "CXCL8", "TP53", "KRAS"]))
    assert match.note == "Matched 3 of 4 genes: 1 exactly and 2 from old symbols to symbols (MLL as KMT2A)."
    assert match_genes(pd.Index(["a", "b"]), pd.Index(["b", "c"])).note == ""


def test_aliases_are_never_guessed():
    # PAP has named all three of these.
    assert found(["TP53", "PAP"], ["TP53", "REG3A", "ACP3", "PAPOLA"]) == [0, -1]
    # MLL2 has been both KMT2D and KMT2B.
    assert found(["TP53", "MLL2"], ["TP53", "KMT2D"]) == [0, -1]
    # HGF is a gene, and an alias of IL6 and SOS1.
    assert found(["TP53", "HGF"], ["7157", "3569", "6654", "3082"]) == [0, 3]
    assert found(["TP53", "HGF"], ["TP53", "IL6"]) == [0, -1]


def test_no_gene_serves_twice():
    assert found(["MLL", "KMT2A", "TP53"], ["4297", "7157"]) == [-1, 0, 1]
    assert found(["MLL", "KMT2A", "TP53"], ["KMT2A", "EGFR", "MYC"]) == [-1, 0, -1]
    assert found(["HER2", "CD340", "TP53"], ["2064", "7157"]) == [-1, -1, 1]


def test_mitochondrial_genes_and_copies_on_y():
    offered = ["ENSG00000198804.2", "ENSG00000002586.20_PAR_Y", "ENSG00000002586.20", "ENSG00000141510.5"]
    assert found(["MT-CO1", "CD99", "TP53"], offered) == [0, 2, 3]


@pytest.mark.parametrize(
    "ids",
    [
        range(1, 4),
        range(12_000),
        np.random.default_rng(0).choice(12_000, 300, replace=False),
        range(7_892_501, 7_899_999, 3),
        [f"Hs.{gene[2]}" for gene in GENES],
        [*written("{entrez}_at"), "1002_f_at"],
        *([f"{stem}{n}" for n in range(1, 11)] for stem in ("F", "C", "PC")),
        *([f"{stem}{n}" for n in range(500)] for stem in ("G", "g", "GN", "P", "X", "V", "gene ")),
        ["G1", "P1"],
        ["Trp53", "Egfr", "Erbb2", "Kmt2a", "Actb"],
    ],
)
def test_lookalikes_are_not_human_genes(ids):
    ids, table = pd.Index(map(str, ids)), human_genes.human_genes()
    assert symbols_of(ids) is None
    assert max(found(ids, list(table.by_ensembl)[:8000])) == -1


def test_row_numbers_do_not_match_entrez_ids_even_exactly():
    entrez = human_genes.human_genes().entrez[:30_000:50].astype(str)
    assert max(found(entrez, map(str, range(1, 20_000)))) == -1
    assert found(map(str, range(1, 200)), map(str, range(1, 100)))[:99] == list(range(99))


def test_real_symbols_match_among_made_up_ones():
    position = found([*SYMBOLS, *(f"G{n}" for n in range(100))], written("{entrez}"))
    assert position == [*range(len(GENES)), *[-1] * 100]


def test_symbols_of():
    for style in STYLES[2:]:
        assert symbols_of(written(style)).tolist() == SYMBOLS, style
    assert symbols_of(pd.Index(["ENSG00000141510", "ENSG00000999999"])).tolist() == ["TP53", ""]
    assert symbols_of(pd.Index([7157, 2064])).tolist() == ["TP53", "ERBB2"]


def test_the_table_is_loaded_only_for_ids_that_may_be_human():
    probes = load_leukemia().genes
    human_genes.human_genes.cache_clear()
    assert symbols_of(probes) is None
    assert symbols_of(pd.Index(SYMBOLS)) is None
    assert found(SYMBOLS[:2], SYMBOLS) == [0, 1]
    assert found(probes[:300], probes[1:400])[:2] == [-1, 0]
    assert human_genes.human_genes.cache_info().currsize == 0


def cohort_of(ids, values=None):
    values = np.arange(1, 2 * len(ids) + 1).reshape(2, -1) if values is None else values
    return Cohort(np.array(values, np.float32), pd.Index(ids), pd.DataFrame(index=["a", "b"]))


PLATFORM = pd.DataFrame(
    [
        ["201746_at", "NM_000546", "TP53", "7157"],
        ["211300_s_at", "K03199", "TP53", "7157"],
        ["216836_s_at", "X03363", "ERBB2", "2064"],
        ["1007_s_at", "U48705", "DDR1 /// MIR4640", "780 /// 100616237"],
        ["AFFX-BioB-5_at", "J04423", "---", ""],
        ["201983_s_at", "AW157070", "EGFR", "1956"],
    ],
    columns=["ID", "GB_ACC", "Gene Symbol", "ENTREZ_GENE_ID"],
)
TABLE = PLATFORM.to_csv(sep="\t", index=False)
COMMENTS = "".join(f"#Column {n} = What it holds, in words; see the manual\n" for n in range(50))
SOFT = f"^PLATFORM = GPL96\n!Platform_title = A chip\n{COMMENTS}!platform_table_begin\n{TABLE}!platform_table_end\n"
ASSIGNED = PLATFORM["Gene Symbol"].str.replace(r"(\w+)", r"NM_1 // \1 // a name /// NM_2 // \1 // a name", regex=True)
WRITERS = {
    "map.tsv": lambda path: path.write_text(TABLE),
    "utf16.txt": lambda path: path.write_text(TABLE, "utf-16"),
    "no_header.csv": lambda path: PLATFORM.iloc[:, ::-1].to_csv(path, index=False, header=False),
    "semicolons.csv": lambda path: PLATFORM.to_csv(path, sep=";"),
    "from_r.txt": lambda path: PLATFORM.set_index("ID").to_csv(path, sep="\t", index_label=False, quoting=1),
    "map.xlsx": lambda path: PLATFORM.to_excel(path, index=False),
    "map.parquet": lambda path: PLATFORM.to_parquet(path),
    "GPL96-57554.txt": lambda path: path.write_text(COMMENTS + TABLE),
    "GPL96.annot.gz": lambda path: path.write_bytes(gzip.compress(SOFT.replace(" /// ", "///").encode())),
    "family.soft": lambda path: path.write_text(SOFT + "^SAMPLE = GSM1\n!sample_table_begin\nID_REF\tVALUE\n"),
    "GPL6244.txt": lambda path: PLATFORM[["ID"]].assign(gene_assignment=ASSIGNED).to_csv(path, sep="\t", index=False),
}


def map_of(tmp_path, text):
    (tmp_path / "map.tsv").write_text(text)
    return read_gene_map(tmp_path / "map.tsv")


@pytest.mark.parametrize("name", WRITERS)
def test_a_map_in_any_format_gives_the_same_genes(tmp_path, name):
    WRITERS[name](tmp_path / name)
    mapped = read_gene_map(tmp_path / name).apply(cohort_of(PLATFORM["ID"]))
    assert mapped.to_frame().to_dict("list") == {"TP53": [1.5, 7.5], "ERBB2": [3, 9], "EGFR": [6, 12]}
    notes = " ".join(mapped.notes)
    assert "Mapped 4 of 6 IDs to 3 genes" in notes
    assert "1 ID with several genes" in notes
    assert "1 ID with no gene" in notes


def test_the_target_is_the_column_that_agrees_with_the_model(tmp_path):
    gene_map, cohort = map_of(tmp_path, TABLE), cohort_of(PLATFORM["ID"])
    assert gene_map.apply(cohort, pd.Index(["2064", "7157"])).genes.tolist() == ["7157", "2064", "1956"]
    assert "X03363" in gene_map.apply(cohort, pd.Index(["X03363", "K03199"])).genes
    assert gene_map.apply(cohort, cohort.genes) is cohort
    with pytest.raises(InputError, match="No column"):
        gene_map.apply(cohort, pd.Index(["YAL001C", "YAL002W"]))


@pytest.mark.parametrize("ids", [["TP53", "EGFR", "MYC"], ["7157", "1956"], ["ENSG00000141510", "ENSG00000146648"]])
def test_a_cohort_of_genes_stays_as_it_is(tmp_path, ids):
    gene_map, cohort = map_of(tmp_path, TABLE), cohort_of(ids)
    assert gene_map.apply(cohort) is cohort
    assert gene_map.apply(cohort, pd.Index(["TP53", "EGFR"])) is cohort


def test_a_patient_is_mapped_alike_alone_and_in_a_batch(tmp_path):
    gene_map = map_of(tmp_path, TABLE)
    cohort = cohort_of(PLATFORM["ID"], [[1, np.nan, 3, 4, 5, 6], [2, 900, 1, 1, 1, 1]])
    alone = gene_map.apply(cohort.take_samples(np.array([True, False])))
    assert alone.values.tolist() == gene_map.apply(cohort).values[:1].tolist() == [[1, 3, 6]]


def test_orthologues(tmp_path):
    gene_map = map_of(tmp_path, "human,mouse\nTP53,Trp53\nEGFR,Egfr\nACTB,Actb\nCYP3A4,Cyp3a11\nCYP3A7,Cyp3a11\n")
    mouse, human = cohort_of(["Actb", "Cyp3a11", "Egfr", "Trp53"]), cohort_of(["TP53", "EGFR", "ACTB"])
    assert gene_map.apply(mouse).genes.tolist() == ["ACTB", "EGFR", "TP53"]
    assert gene_map.apply(mouse, human.genes).genes.tolist() == ["ACTB", "EGFR", "TP53"]
    assert gene_map.apply(human) is human
    assert gene_map.apply(human, mouse.genes).genes.tolist() == ["Trp53", "Egfr", "Actb"]


def test_numbered_probes_are_mapped_though_they_equal_entrez_ids(tmp_path):
    gene_map = map_of(tmp_path, "ID,GENE\n1,7157.0\n2,1.0\n3,2.0\n")
    assert gene_map.apply(cohort_of(["1", "2", "3"]), pd.Index(["1", "2", "672"])).genes.tolist() == ["7157", "1", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("probe,nearest,target\np_1,TP53,MYC\np_2,EGFR,KRAS\n", "not clear which column .* holds the genes"),
        ("probe,left,right\np_1,a_1,b_1\np_2,a_2,b_2\n", "not clear which column .* holds the genes"),
        ("old,new,gene\np_1,p_2,TP53\np_2,p_1,EGFR\n", "not clear which column .* the cohort's IDs"),
        (TABLE, "Few or none of the cohort's IDs"),
        ("p_1\np_2\n", "not a gene map"),
        ("", "not a gene map"),
        ("^PLATFORM = GPL1\n!Platform_title = A sequencer\n", "no platform table"),
        (SOFT + SOFT, "several platforms"),
    ],
)
def test_an_unsettled_or_wrong_map_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        map_of(tmp_path, text).apply(cohort_of(["p_1", "p_2"]))


def test_the_bundled_cohort_is_mapped_to_its_genes(shared):
    mapped = read_gene_map(shared / "formats" / "affymetrix_probes.tsv.gz").apply(load_leukemia())
    frame = mapped.to_frame().set_axis(symbols_of(mapped.genes), axis=1)
    means = frame[["CD3D", "CD19"]].groupby(mapped.samples["lineage"], observed=True).mean()
    assert len(mapped.genes) > 8000
    assert means.idxmax().to_dict() == {"CD3D": "T", "CD19": "B"}
