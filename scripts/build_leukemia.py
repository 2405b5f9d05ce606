"""Build data/leukemia.h5 from ALL.rda, which is in Debian's r-bioc-all. Needs Rscript, but no R package.

apt-get download r-bioc-all && dpkg -x r-bioc-all_*.deb all
python scripts/build_leukemia.py all/usr/lib/R/site-library/ALL/data/ALL.rda
"""

import argparse
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cage_torch import read_cohort, save_cohort
from cage_torch.io.outputs import sha256_of

# Reading the slots as attributes spares loading Bioconductor.
EXPORT = """
paths <- commandArgs(TRUE)
load(paths[1])
clinical <- attr(attr(ALL, "phenoData"), "data")
clinical$lineage <- substr(clinical$BT, 1, 1)
write.csv(get("exprs", attr(ALL, "assayData")), paths[2])
write.csv(clinical, paths[3])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rda", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "data" / "leukemia.h5")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        script, matrix, sheet = (Path(folder, name) for name in ("export.R", "matrix.csv", "sheet.csv"))
        script.write_text(EXPORT)
        subprocess.run(["Rscript", script, arguments.rda, matrix, sheet], check=True)
        cohort = read_cohort(matrix, sheet)
    origin = {
        "name": "leukemia",
        "source": "Chiaretti et al. 2004, from the Bioconductor package ALL 1.40.0 (Artistic-2.0)",
        "sha256": sha256_of(arguments.rda),
    }
    save_cohort(replace(cohort, origin=origin, notes=()), arguments.out, compress=True)


if __name__ == "__main__":
    main()
