"""Finding a table's header among titles and comments, or finding that it has none."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cage_torch.cohort import vocabulary
from cage_torch.cohort.vocabulary import key, shape
from cage_torch.errors import InputError, some
from cage_torch.io.readers.numbers import kinds

Rows = Sequence[list[str]]


class Header(NamedTuple):
    names: list[str]  # one for each column
    end: int  # how many rows stand before the table's body
    above: Rows = ()  # further rows of headings, as pandas writes for columns with several levels


def find_header(rows: Rows) -> Header | None:
    """Skip titles and comments, and name every column."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count > 1)
    if not widths:
        return None
    width = max(widths, key=lambda each: (widths[each], each))
    fullest = max(count for row, count in zip(rows, filled, strict=True) if abs(len(row) - width) <= 1)

    def could_be(place: int) -> bool:
        row = rows[place]
        unnamed_corner = not row[0].strip() or len(row) == width - 1 == 1
        wide = len(row) >= width - 1 and filled[place] + unnamed_corner >= max(2, 0.7 * fullest)
        return wide and filled[place] > 0 and not row[0].strip().endswith(":")

    places = [place for place in range(len(rows)) if could_be(place)]
    plain = [place for place in places if not rows[place][0].startswith("#")]
    if not plain:
        return None
    # A title or a row of labels may be as wide as the table. Then a row that names its IDs follows.
    place = plain[0]
    if not vocabulary.ANY_ID & set(map(key, rows[place][:3])):
        varied = [each for each in plain[1:4] if width == 2 or len(set(rows[each][1:])) > 1]
        place = next((each for each in varied if key(rows[each][0]) in vocabulary.ANY_ID), place)
    if place - 1 in places and _is_commented_header(rows[place - 1], rows[place]):
        place -= 1
    names = _names(rows[place], [row for row in rows[place + 1 :] if len(row) == width], width)
    labelled = [
        each for each in range(place) if filled[each] > 2 and key(rows[each][0]) in vocabulary.SAMPLE_ANNOTATION
    ]
    above = [rows[each] for each in sorted({*plain, *labelled}) if each < place and len(rows[each]) == len(names) > 3]
    return Header(names, place + 1, above)


def _is_commented_header(row: list[str], below: list[str]) -> bool:
    if not row[0].startswith("#") or len(row) != len(below) or key(below[0]) in vocabulary.ANY_ID:
        return False
    words_over_numbers = (kinds(row) < 0).all() and (kinds(below) > 0).mean() >= 0.5
    return bool(words_over_numbers or key(row[0]) in vocabulary.ANY_ID)


def _names(row: list[str], body: Rows, width: int) -> list[str]:
    names = [" ".join(cell.split()) for cell in row]
    names[0] = names[0].lstrip("# ")
    while len(names) > width and not names[-1]:
        names.pop()
    # R leaves out the cell above its row names. A header that names its gene column is not R's doing.
    names_genes = key(names[0]) in vocabulary.GENE_ID and body and kinds(body[0][:2]).tolist() == [-1, 1]
    if any(row[-1].strip() for row in body) and not names_genes:
        # Saved again by a spreadsheet, R's header ends in an empty cell. So does one beside a column of remarks.
        is_remarks = key(names[0]) in vocabulary.ANY_ID or not all(row[-1].strip() for row in body)
        if len(names) == width and names[0] and not names[-1] and not is_remarks:
            names.pop()
        names = [""] * (width - len(names)) + names
    return names + [""] * (width - len(names))


def find_matrix_header(rows: Rows, path: Path) -> Header | None:
    """As `find_header`, but the files that htseq-count and STAR write for one sample get the names that they lack."""
    header = find_header(rows)
    if header is None or not _is_data(header.names, rows[header.end :]):
        return header
    width = len(header.names)
    start = next(place for place, row in enumerate(rows) if len(row) >= width and kinds(row[1:]).max() > 0)
    numeric = int((kinds(header.names[1:]) > 0).sum())
    if numeric == 1 and kinds(header.names[-1:])[0] > 0:
        return Header(["gene", *["gene_name"] * (width - 2), "count"], start)
    if width == 4 and any(row[0] == "N_unmapped" for row in rows):
        return Header(["gene", "unstranded", "stranded_first", "stranded_second"], start)
    raise InputError(
        f"{path} has no header: it starts with an ID and its values ({some(header.names, 4)}). Add a first line that "
        "names the columns. If that line is the header, write 'gene' or 'sample' in its first cell."
    )


def _is_data(names: list[str], below: Rows) -> bool:
    """Whether a would-be header is just the first row of values. Samples and genes may have numbers for names."""
    first, body = names[0], [row for row in below if len(row) == len(names)]
    if not body or len(names) < 2 or key(first) in vocabulary.ANY_ID | vocabulary.ROW_NAMES - {"1"}:
        return False
    if key(first) in vocabulary.SAMPLE_ANNOTATION | vocabulary.GENE_ANNOTATION:
        return False
    kind, kind_below = kinds(names[1:]), kinds(body[len(body) // 2][1:])
    numbers = [name for name, each in zip(names[1:], kind, strict=True) if each > 0]
    if not numbers or (kind * kind_below < 0).any() or any(key(name) in vocabulary.ANY_ID for name in names[1:3]):
        return False
    if len(numbers) == 1 or vocabulary.NOT_A_GENE.fullmatch(first):
        return True
    if first.isdigit():
        return False
    ids = [row[0] for row in body]
    counted = _are_serial(numbers)
    like_those_below = shape(first) in map(shape, ids) or vocabulary.gene_likeness([first]) != 0
    like_a_symbol = first.isupper() and not first.endswith("ID") and sum(map(str.isupper, ids)) > len(ids) / 2
    return like_those_below or (not counted and (like_a_symbol or len(set(numbers)) < len(numbers) / 2))


def _are_serial(numbers: list[str]) -> bool:
    """Whether these rise as IDs do, in a way that values would not by chance."""
    if not all(map(str.isdigit, numbers)) or numbers != sorted(set(numbers), key=int):
        return False
    return len(numbers) > 6 or int(numbers[-1]) - int(numbers[0]) < 2 * len(numbers)
