"""Encodings, archives, workbooks and cells, and files that are past the limits."""

import datetime
import gzip
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from conftest import python
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from cage_torch import InputError, read_cohort
from cage_torch.io import source
from cage_torch.io.readers import files

CSV = "gene,a,b\ng,1,2\nh,3,4\n"


def read(tmp_path, text, **options):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    return read_cohort(tmp_path / "a.csv", **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("chunk", [61, 62])
def test_an_accent_may_first_appear_late(encoding, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", chunk)
    genes = [*(f"g{number}" for number in range(300)), "Zürich", "5\u2019-µ", "é"]
    (tmp_path / "a.csv").write_text("gene,a\n" + "".join(f"{gene},1\n" for gene in genes), encoding)
    assert list(read_cohort(tmp_path / "a.csv").genes) == genes


def test_packed_files(tmp_path):
    with pa.output_stream(tmp_path / "a.csv.zst") as stream:
        stream.write(CSV.encode())
    workbook([line.split(",") for line in CSV.split()]).save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a [1].ZIP", "w") as archive:
        archive.write(tmp_path / "a.xlsx", "a.xlsx")
    for name in ("a.csv.zst", "a [1].ZIP"):
        assert read_cohort(tmp_path / name).values.tolist() == [[1, 3], [2, 4]]
    with zipfile.ZipFile(tmp_path / "a [1].ZIP", "a") as archive:
        archive.writestr("b.csv", CSV)
    with pytest.raises(InputError, match=r"2 files \(a.xlsx, b.csv\)"):
        read_cohort(tmp_path / "a [1].ZIP")


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no file"):
        read_cohort("~$e.csv")
    (tmp_path / "~$e.csv").write_text(CSV)
    assert list(read_cohort("~$e.csv").genes) == ["g", "h"]


@pytest.mark.parametrize("notes", [('"open', "x", 'shut"'), ("x", "x", '"open'), ('5" end', '"', '"a" b')])
def test_stray_quotes_lose_no_row(notes, tmp_path):
    rows = "".join(f"g{number},{note},{number},7\n" for number, note in enumerate(notes))
    assert read(tmp_path, "gene,Description,a,b\n" + rows).values.tolist() == [[0, 1, 2], [7, 7, 7]]


def test_thousands(tmp_path):
    text = "gene;a;b\ng;2,117;1,234\nh;3,000;12,500\n"
    with pytest.raises(InputError, match=r"'2,117'.*decimal='"):
        read(tmp_path, text)
    for cohort in (read(tmp_path, text, decimal="point"), *(read(tmp_path, text.replace(",", by)) for by in " '\xa0")):
        assert cohort.values.tolist() == [[2117, 3000], [1234, 12500]]


def test_non_detects_are_the_last_cycle_and_only_among_ct_values(tmp_path):
    batch = read(tmp_path, "gene,a,b\ng,Undetermined,No Ct\nh,25.5,undetermined\ni,30,43\n")
    assert batch.values.tolist() == [[40, 25.5, 30], [40, 40, 43]] and "Ct of 40" in str(batch.notes)
    assert read(tmp_path, "gene,a\ng,Undetermined\nh,25.5\ni,30\n").values.tolist() == [[40, 25.5, 30]]
    with pytest.raises(InputError, match="not raw Ct values"):
        read(tmp_path, "gene,a,b\ng,Undetermined,0.5\nh,-2,1.5\n")


@pytest.mark.parametrize("word", ["#DIV/0!", "<LOD", "n.d."])
def test_a_gene_or_sample_of_failed_measurements_is_no_annotation(word, tmp_path):
    for text in (f"gene,a,b\ng,1,2\nh,{word},{word}\n", f"gene,a,b\ng,1,{word}\nh,2,{word}\n"):
        with pytest.raises(InputError, match="not a number"):
            read(tmp_path, text)


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize("mac", [False, True])
@pytest.mark.parametrize("cells", ["B2:B2", "C3:C3", "B2:B4", "B3:D3", "B2:D4"])
def test_a_count_formatted_as_a_date_is_the_count(cells, mac, tmp_path):
    counts = [[639, 0, 60], [59, 41000, 2.5], [12, 9000, 800]]
    book = workbook([["gene", "a", "b", "c"], *([gene, *row] for gene, row in zip("ghi", counts, strict=True))])
    book.epoch = CALENDAR_MAC_1904 if mac else book.epoch
    for row in book.active[cells]:
        for cell in row:
            cell.number_format = "d-mmm-yy"
    book.save(tmp_path / "a.xlsx")
    assert read_cohort(tmp_path / "a.xlsx").values.T.tolist() == counts


def test_real_dates_are_not_values(tmp_path):
    day = datetime.date(2021, 5, 3)
    workbook([["sample", "taken", "g1", "g2"], ["a", day, 50000, 2], ["b", day, 3, 4]]).save(tmp_path / "a.xlsx")
    assert list(read_cohort(tmp_path / "a.xlsx").samples["taken"]) == ["2021-05-03"] * 2
    workbook([["gene", "a", "b"], ["g", day, 2.25], ["h", 3.75, 4]]).save(tmp_path / "b.xlsx")
    with pytest.raises(InputError, match=r"'g'.*'a'.*2021-05-03"):
        read_cohort(tmp_path / "b.xlsx")


def test_a_hidden_worksheet_is_not_read(tmp_path):
    book = workbook([["gene", "a"], ["g", 1], ["h", "#N/A"]])
    hidden = book.create_sheet("old")
    hidden["A1"], hidden["J99"], hidden.sheet_state = "gene", 1, "veryHidden"
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(read_cohort(tmp_path / "a.xlsx").values, [[1, np.nan]])


def test_the_size_of_a_file_is_checked_before_anything_reads_it(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CSV * 1000)
    (tmp_path / "a.csv").write_text(CSV * 1000)
    monkeypatch.setattr(source, "MAX_BYTES", 5000)
    with pytest.raises(InputError, match="larger than the limit"):
        source.file_of(source.FileSettings(str(tmp_path / "a.csv")))
    with pytest.raises(InputError, match="unpacked, is larger than the limit"):
        read_cohort(tmp_path / "a.zip")


UNDER_A_CAP = """
import resource, sys
from cage_torch import InputError, read_cohort
assert "torch" not in sys.modules
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
for name in sys.argv[1:]:
    for paths in [name], ["small.csv", name]:
        used = resource.getrusage(resource.RUSAGE_SELF)
        resource.setrlimit(resource.RLIMIT_CPU, (int(used.ru_utime + used.ru_stime) + 20, resource.RLIM_INFINITY))
        try:
            read_cohort(*paths)
        except InputError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_huge_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    def packed(*parts):
        # Gzip's members follow one another, so gigabytes are written in no time.
        return b"".join(gzip.compress(text.encode()) * times for text, times in parts)

    huge = {
        "wide.gz": packed(("gene", 1), (",a" * 10**6, 30), ("\ng", 1), (",1" * 10**6, 30)),
        "line.gz": packed(("1" * 10**6, 5000)),
        "blank.gz": packed(("\n" * 10**6, 5000)),
        "tail.gz": packed((CSV, 1), (",,\r\n" * 10**6, 2000)),
        "rows.gz": packed((CSV, 1), ("g,0,0\n" * 10**6, 2000)),
        "remarks.gz": packed((CSV, 1), ("# a remark\n" * 10**5, 5000)),
    }
    for name, content in huge.items():
        (tmp_path / name).write_bytes(content)
    book = workbook([["gene"]])
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "corner.xlsx")
    (tmp_path / "small.csv").write_text(CSV)
    done = python("-c", UNDER_A_CAP, *huge, "corner.xlsx", cwd=tmp_path)
    refusals = done.stdout.splitlines()
    assert done.returncode == 0 and len(refusals) == 14 and all("limit" in line for line in refusals), done
