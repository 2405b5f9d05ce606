"""Reading, checking and storing a CSV table, beside `pandas.read_csv` merely reading it. Start-up is aside."""

from pathlib import Path
from tempfile import TemporaryDirectory

from stand_ins import as_text, uci_tables

from benchmarks.measure import Options, header, process, row

IMPORTS = "import time, pandas; from cage_torch import read_cohort, save_cohort; start = time.perf_counter()"
STEPS = (
    "save_cohort(read_cohort('table.csv', 'labels.csv'), 'cohort.h5')",
    "pandas.read_csv('table.csv', index_col=0)",
    "read_cohort('cohort.h5')",
)


def run(options: Options) -> None:
    header(
        "Samples × genes",
        "Genes in",
        "File",
        "Seconds",
        "pandas",
        "Ratio",
        "Memory ÷ file",
        "Opening the HDF5",
    )
    at_rest = process("-c", IMPORTS)[1]
    for samples in (801,) if options.quick else (801, 8010):
        table, labels = uci_tables(samples, 20531)
        for genes_in, layout in (("columns", table), ("rows", table.T)):
            with TemporaryDirectory() as folder:
                size = Path(folder, "table.csv").write_bytes(as_text(layout)) / 1e9
                labels.to_csv(Path(folder, "labels.csv"))
                runs = [
                    process("-c", f"{IMPORTS}; {step}; print(time.perf_counter() - start)", cwd=folder)
                    for step in STEPS
                ]
            ours, peer, opening = (float(printed) for _, _, printed in runs)
            memory = (runs[0][1] - at_rest) / size
            row(
                f"{samples:,} × 20,531",
                genes_in,
                f"{size:.2f} GB",
                f"{ours:.1f}",
                f"{peer:.1f}",
                f"{ours / peer:.2f}",
                f"{memory:.1f}",
                f"{opening:.3f} s",
            )
