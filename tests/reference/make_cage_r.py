"""Rebuild cage_r.csv, by running scripts/cage_reference.R on a split of the bundled cohort. Needs Rscript."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cage_torch import load_leukemia

HERE = Path(__file__).parent
N_TRAIN = 96


def split():
    """BCR/ABL against the rest. Every fourth patient validates, and is moved to the end."""
    cohort = load_leukemia()
    order = np.argsort(np.arange(128) % 4 == 3, kind="stable")
    return cohort.expression.double().numpy()[order], (cohort.samples["mol.biol"] == "BCR/ABL").to_numpy(int)[order]


if __name__ == "__main__":
    X, y = split()
    with TemporaryDirectory() as folder:
        X.T.tofile(f"{folder}/x")
        np.savetxt(f"{folder}/y", y, "%d")
        script = HERE.parents[1] / "scripts" / "cage_reference.R"
        subprocess.run(["Rscript", script, f"{folder}/x", f"{folder}/y", str(N_TRAIN), HERE / "cage_r.csv"], check=True)
