"""Which format a file is in, by its name and its first line."""

from pathlib import Path

from cage_torch.errors import InputError
from cage_torch.io.readers.cells import filled_lines
from cage_torch.io.readers.files import lines_of, on_disk, plain_errors, unpacked_name

_BY_ENDING = {
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), "hdf5"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".h5ad": "h5ad",
    ".cls": "cls",
}


def format_of(path: Path) -> str:
    with plain_errors(path):
        ending = unpacked_name(path).suffix.lower()
        if ending in (".rds", ".rda", ".rdata"):
            raise InputError(
                f'{path} is in R\'s own format. Export the table from R, as with write.csv(x, "table.csv"), where x '
                "is the matrix or data frame that readRDS() or load() gives, or its exprs(), assay() or pData()."
            )
        if kind := _BY_ENDING.get(ending):
            return kind
        if ending == ".xls":
            with on_disk(path) as unpacked, unpacked.open("rb") as file:
                # Pipelines often give plain text this ending.
                if file.read(4) == b"\xd0\xcf\x11\xe0":
                    return "workbook"
        first = next((line.text for line in filled_lines(lines_of(path, "replace"), path)), "")[:100].lstrip('"')
    if first.startswith(("!Series_", "!Sample_")):
        return "geo"
    return "gct" if first.split()[:1] in (["#1.2"], ["#1.3"]) else "text"
