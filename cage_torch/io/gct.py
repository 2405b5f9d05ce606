"""GCT 1.2 and 1.3 matrices, and their CLS labels."""

from dataclasses import replace
from pathlib import Path

from cage_torch.cohort.cohort import Cohort, require_size
from cage_torch.errors import InputError, some
from cage_torch.io.cells import lines_of, open_text, text_blocks
from cage_torch.io.grid import read_grid
from cage_torch.io.numbers import Numbers
from cage_torch.io.orientation import genes_in_rows


def read_gct(path: Path, decimal: str | None) -> Cohort:
    with open_text(path) as stream:
        lines = lines_of(stream, path)
        version, sizes = next(lines).split()[0], next(lines, "").split()
        if len(sizes) != (2 if version == "#1.2" else 4) or not all(size.isdigit() for size in sizes):
            raise InputError(f"{path}, line 2: expected the matrix's size, but found '{some(sizes, 4)}'.")
        genes, samples, gene_columns, sample_rows = [*map(int, sizes), 1, 0][:4]
        require_size(samples, genes, path)
        table = text_blocks(lines, "\t", 3)
        grid = read_grid(table, Numbers(path, decimal), text_columns=1 + gene_columns, text_rows=sample_rows)
    # Spreadsheets pad rows with tabs.
    while len(grid.names) > samples and not grid.names[-1]:
        grid.names, grid.values = grid.names[:-1], grid.values[:, :-1]
        grid.text_rows = {name: cells[:-1] for name, cells in grid.text_rows.items()}
    if grid.values.shape != (genes, samples):
        raise InputError(
            f"{path} says that it has {genes:,} genes × {samples:,} samples, but it holds "
            f"{len(grid.values):,} × {len(grid.names):,}. It may be truncated."
        )
    # cmapPy writes -666 for an annotation that is missing.
    cohort = genes_in_rows(grid)
    return replace(cohort, samples=cohort.samples.where(cohort.samples != "-666"))


def annotate_from_cls(cohort: Cohort, path: Path) -> Cohort:
    """Add the column `label`. CLS has no IDs: by its definition, it follows the matrix's order."""
    with open_text(path) as stream:
        lines = [line.strip() for line in lines_of(stream, path) if line.strip()]
    if len(lines) < 3 or not lines[1].startswith("#") or not lines[0].split()[0].isdigit():
        raise InputError(f"{path} is not a categorical CLS file: expected counts, '# class names', then labels.")
    names, labels = lines[1].lstrip("#").split(), " ".join(lines[2:]).split()
    if not len(labels) == int(lines[0].split()[0]) == len(cohort.samples):
        raise InputError(
            f"{path} announces {lines[0].split()[0]} labels and holds {len(labels)}, but the matrix has "
            f"{len(cohort.samples)} samples."
        )
    seen = list(dict.fromkeys(labels))
    if not set(seen) <= set(names):
        numbered = [str(number) for number in range(len(names))]
        codes = numbered if set(seen) <= set(numbered) else seen
        if len(seen) > len(names):
            raise InputError(f"{path} names the classes {some(names)}, but its labels are {some(seen)}.")
        meaning = dict(zip(codes, names, strict=False))
        labels = [meaning[label] for label in labels]
        cohort = cohort.noting(f"In {path.name}, {some(f'{code} is {meaning[code]}' for code in seen)}.")
    return replace(cohort, samples=cohort.samples.assign(label=labels))
