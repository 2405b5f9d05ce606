"""Simulated files in the layouts of UCI's archive and GEO's series matrix, and a loopback server for them."""

import gzip
import io
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cage_torch import make_synthetic

UCI_FOLDER = "TCGA-PANCAN-HiSeq-801x20531"
UCI_CLASSES = ("BRCA", "KIRC", "LUAD", "PRAD", "COAD")


def as_text(table: pd.DataFrame, separator: str = ",") -> bytes:
    """The table with its index, many times faster than pandas writes it."""
    columns = [pa.array(table.index), *map(pa.array, np.ascontiguousarray(table.to_numpy().T))]
    text = io.BytesIO()
    text.write((separator.join([str(table.index.name or ""), *table.columns]) + "\n").encode())
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, names=list(map(str, range(len(columns))))), text, options)
    return text.getvalue()


def uci_tables(samples: int, genes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Log expression with 11 decimals, as in UCI's file, and one gene in 77 constant; then the labels."""
    cohort = make_synthetic(samples, genes, genes // 4, 2.0, len(UCI_CLASSES))
    values = cohort.expression.double().numpy().round(11)
    values[:, ::7] = values[:, ::7].round()
    values[:, ::77] = 0
    ids = pd.Index([f"sample_{number}" for number in range(samples)])
    labels = [UCI_CLASSES[int(name[-1]) - 1] for name in cohort.samples["label"]]
    return pd.DataFrame(values, ids, [f"gene_{number}" for number in range(genes)]), pd.DataFrame(
        {"Class": labels}, ids
    )


def uci_archive(samples: int, genes: int) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as members:
        for name, table in zip(("data.csv", "labels.csv"), uci_tables(samples, genes), strict=True):
            content, member = as_text(table), tarfile.TarInfo(f"{UCI_FOLDER}/{name}")
            member.size = len(content)
            members.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def zipped(archive: bytes) -> bytes:
    wrapper = io.BytesIO()
    with zipfile.ZipFile(wrapper, "w") as members:
        members.writestr(f"{UCI_FOLDER}.tar.gz", archive)
    return wrapper.getvalue()


def aegis_series(probes: int, counts: tuple[int, ...] = (243, 132, 66, 64)) -> bytes:
    """`counts` are cancer and benign in the first trial, then in the second, which has a batch effect."""
    rng, cancer = np.random.default_rng(0), np.repeat([True, False, True, False], counts)
    values = make_synthetic(len(cancer), probes, 0).expression.double().numpy()
    values[:, :20] += 0.2 * cancer[:, None]
    values[sum(counts[:2]) :] += rng.normal(0, 0.4, probes)
    ids = [f"GSM{number + 1}" for number in range(len(cancer))]
    table = pd.DataFrame(
        values.T.round(6), pd.Index([f"ENSG{number:011}_at" for number in range(probes)], name="ID_REF"), ids
    )
    lines = [
        ["!Series_title", "Simulated"],
        ["!Sample_geo_accession", *ids],
        ["!Sample_characteristics_ch1", *(f"age: {age}" for age in rng.integers(40, 80, len(ids)))],
        [
            "!Sample_characteristics_ch1",
            *(f"cancer status: {'Cancer' if each else 'Benign'}" for each in cancer),
        ],
    ]
    header = "".join("\t".join([name, *(f'"{cell}"' for cell in cells)]) + "\n" for name, *cells in lines)
    body = b"!series_matrix_table_begin\n" + as_text(table, "\t") + b"!series_matrix_table_end\n"
    return gzip.compress(header.encode() + body, 1)


@contextmanager
def serving(content: bytes) -> Iterator[tuple[str, list[str]]]:
    """Yield a loopback address and the paths asked of it.

    `/cut` breaks off halfway, `/gone` is a 404, `/page` is a web page, and `/busy` is a 503 the first two times.
    """
    asked: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            asked.append(self.path)
            busy = self.path == "/busy" and asked.count("/busy") <= 2
            body = b"<html>We have moved</html>" if self.path == "/page" else content
            self.send_response(404 if self.path == "/gone" else 503 if busy else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if self.path == "/cut" else body)

        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
