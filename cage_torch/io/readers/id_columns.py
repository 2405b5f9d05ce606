"""Which column holds the gene IDs, and which the sample IDs. Every format decides that here."""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from cage_torch.cohort import vocabulary
from cage_torch.errors import InputError, folded, pick, some
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.columns import FEWEST_BEYOND_CHANCE, Column
from cage_torch.io.readers.grid import names_people
from cage_torch.naming import option

# An array has two or three probes a gene. More rows than this to an ID are the sign of a category.
MOST_ROWS_A_GENE = 5


class _Claim(IntEnum):
    """The grounds that a column has to be taken for the gene IDs, from none to the best."""

    NONE = 0
    COUNTER = 1  # it counts the rows, under a name such as `gene`
    PROSE = 2  # descriptions, none of which repeats
    DESCRIPTION = 3  # single words, under a name such as `Description`
    ROW_NAMES = 4  # whole numbers with no name: Entrez IDs, or what filtering left of the row numbers
    NUMBERS = 5  # whole numbers, named as IDs
    WORDS = 6  # single words that hardly repeat
    IDS = 7  # by name or by style


def _claim(column: Column, is_first: bool, others: Sequence[str]) -> _Claim:
    named = column.key in vocabulary.GENE_ID or ("entrez" in column.key and column.is_whole)
    vaguely_named = column.key in vocabulary.VAGUE_ID or (is_first and column.key in vocabulary.SAMPLE_ID)
    unnamed = is_first and column.key in vocabulary.ROW_NAMES and not column.is_named_like(others)
    repeats = len(column.filled) / max(1, column.distinct)
    if not column.filled or repeats > MOST_ROWS_A_GENE:
        return _Claim.NONE
    if column.is_counter:
        return _Claim.COUNTER if named or vaguely_named or not column.is_whole else _Claim.NONE
    if column.is_numeric:
        if named and is_first:
            return _Claim.IDS
        if named or (vaguely_named and column.is_whole):
            return _Claim.NUMBERS
        return _Claim.ROW_NAMES if unnamed and column.is_whole and repeats < 1.1 else _Claim.NONE
    if column.is_prose and not column.style > 0:
        return _Claim.WORDS if named else _Claim.PROSE if repeats == 1 else _Claim.NONE
    if column.key in vocabulary.DESCRIPTION:
        return _Claim.DESCRIPTION if repeats < 1.1 or column.style > 0 else _Claim.NONE
    if named or column.style > 0 or ((vaguely_named or unnamed) and repeats <= 2):
        return _Claim.IDS
    return _Claim.WORDS if repeats < 1.1 and column.key not in vocabulary.GENE_ANNOTATION else _Claim.NONE


def choose_gene_column(columns: list[Column], samples: Sequence[str], clues: Clues, path: Path) -> Column:
    """The one that is named, else the one with a model's genes, else the one with the best claim.

    Of equal claims, a column that tells the rows apart beats one that does not, and then the leftmost wins.
    """
    if clues.gene_column is not None:
        titles = [column.title for column in columns]
        return columns[titles.index(pick(clues.gene_column, titles, f"column of IDs in {path} named"))]
    claims = {column: _claim(column, column is columns[0], samples) for column in columns}
    candidates = [column for column in columns if claims[column]]
    # Counts and row numbers match a model's Entrez IDs here and there, and must never outdo real IDs by that.
    real = [column for column in candidates if claims[column] > _Claim.COUNTER]
    known = {column: clues.count_known(column.cells) for column in real or columns}
    if len(real) > 1 and max(known.values()) == 0:
        known = {column: clues.count_translated(column.cells) for column in real}
    if real and max(known.values()) > 0:
        candidates = [column for column in real if known[column] >= 0.9 * max(known.values())]
        return max(candidates, key=lambda column: (known[column], claims[column]))
    if not candidates:
        all_known = [column for column in columns if column.is_unique and known[column] >= 0.9 * len(column.cells)]
        if all_known:
            return all_known[0]
        raise _no_gene_ids(columns, path)

    best = max(candidates, key=lambda column: (claims[column], column.distinct >= 0.98 * len(column.cells)))
    if claims[best] == _Claim.WORDS and best.key not in vocabulary.GENE_ID:
        rivals = [column for column in candidates if claims[column] == _Claim.WORDS]
        rivals += [column for column in columns[:1] if claims[column] == _Claim.NUMBERS]
        if len(rivals) > 1:
            choices = " or ".join(f"'{column.title}' ({some(column.cells[:2])})" for column in rivals[:4])
            raise InputError(
                f"Cannot tell which column of {path} holds the gene IDs: {choices}. Name it, as in "
                f"{option('data.gene_column', best.title)}."
            )
    return best


def _no_gene_ids(columns: list[Column], path: Path) -> InputError:
    column = max(columns, key=lambda each: (not each.is_numeric, each.distinct))
    examples = f"'{column.title}' ({some(column.cells[:3])})"
    if not column.filled:
        reason = f"The column '{column.title}' is empty"
    elif column.is_counter:
        reason = f"The column {examples} only numbers the rows, and another file may number them otherwise"
    elif column.is_numeric:
        reason = f"The column {examples} holds numbers, as a sample's does"
    else:
        reason = f"The column {examples} would merge {len(column.filled):,} rows into {column.distinct:,} genes"
    return InputError(
        f"{path} has no gene IDs. {reason}. Add a column of gene IDs or, if this one does hold them, set "
        f"{option('data.gene_column', column.title)}."
    )


def could_name_samples(column: Column, is_first: bool, genes: Sequence[str], clues: Clues) -> bool:
    """Whether a column of a table with samples in rows could be its IDs, rather than a gene or a trait."""
    if column.key in vocabulary.SAMPLE_ID:
        return bool(column.filled) and (column.is_whole or not column.is_numeric)
    is_label = column.key in vocabulary.LABEL or (clues.label and column.key == vocabulary.key(clues.label))
    if is_label or 2 * column.distinct <= len(column.filled) or not column.filled:
        return False
    if not column.is_numeric:
        return True
    if not column.is_whole or not column.is_unique or column.is_named_like(genes):
        return False
    if column.key in vocabulary.VAGUE_ID or names_people(column.key):
        return True
    like_a_symbol = column.name.isupper() and not column.name.endswith("ID") and column.key not in vocabulary.ROW_NAMES
    is_trait = column.key in vocabulary.SAMPLE_ANNOTATION
    listed = clues.sheet is not None and clues.sheet.share(column.cells) > 0.9
    in_sheet = listed and len(column.cells) >= FEWEST_BEYOND_CHANCE
    in_sheet = in_sheet or (clues.sheet is not None and clues.sheet.has_same_ids(column))
    if not is_trait and (column.is_surely_a_counter or (in_sheet and not like_a_symbol)):
        return True
    if not is_first or is_trait or vocabulary.gene_likeness([column.name]) > 0:
        return column.is_counter and column.key in vocabulary.ROW_NAMES
    return not like_a_symbol or listed or column.is_rising or column.is_counter


def _counts_rows(column: Column) -> bool:
    if column.may_be_row_numbers:
        return column.is_counter
    return column.counts_in_order and column.key not in vocabulary.SAMPLE_ID - {"id"}


def _is_outranked(column: Column, ids: Column) -> bool:
    """Whether the names say that one column numbers the rows, and that the other holds IDs."""
    return column.may_be_row_numbers and (ids.key in vocabulary.SAMPLE_ID or names_people(ids.key))


def choose_sample_column(candidates: list[Column], clues: Clues, path: Path) -> Column:
    """The one that the sheet lists, else the one named or styled as sample IDs, else the first that is unique."""
    for column in candidates:
        if clues.id_column is not None and folded(column.title) == folded(clues.id_column):
            return column
    if len(candidates) == 1:
        return candidates[0]
    sheet = clues.sheet
    share = {column: sheet.share(column.cells) if sheet else 0 for column in candidates}

    listed = [column for column in candidates if share[column] > max(share.values()) / 2]
    # A filtered or sorted table's row numbers look like any other numbers, but for their want of a name.
    in_both = [column for column in candidates if sheet and sheet.has_same_ids(column)]
    if in_both:
        listed = in_both + [column for column in listed if column not in in_both and not column.may_be_row_numbers]

    def merit(column: Column) -> tuple[bool, ...]:
        is_listed, counts_rows = column in listed, _counts_rows(column)
        named = column.key in vocabulary.SAMPLE_ID or column.style < 0 or not (column.key or column.is_numeric)
        named = named and 2 * column.distinct > len(column.cells)
        plain = column.is_unique and not column.is_prose and not column.may_be_row_numbers
        grounds = [ground and not counts_rows for ground in (is_listed, named, plain)]
        return *grounds, is_listed, counts_rows and not column.may_be_row_numbers

    best = max(candidates, key=merit)
    for rival in listed:
        tied = merit(rival) == merit(best) and merit(best)[0]
        # Numbers match by accident, so one column of them never overrules another.
        both_numbers = best.is_whole and rival.is_whole and not _is_outranked(rival, best)
        if sheet and rival is not best and (tied or both_numbers) and sheet.disagree(best.cells, rival.cells):
            raise InputError(
                f"In {path}, the columns '{best.title}' and '{rival.title}' both hold IDs that {sheet.path.name} "
                f"lists, for different samples. Name the right one, as in {option('data.id_column', best.title)}."
            )
    return best
