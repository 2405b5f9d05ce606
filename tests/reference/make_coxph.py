"""Write coxph.csv, the coefficients from R's `coxph` on the problems below. Needs Rscript and survival."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

STORED = Path(__file__).with_name("coxph.csv")
# Samples, features, the decimals to which times are rounded, and the ridge.
SHAPES = {"untied": (80, 5, 9, 0), "tied": (120, 6, 0, 0), "ridge": (90, 12, 1, 2.5), "wide": (40, 60, 1, 10)}
SCRIPT = """
library(survival)
x <- as.matrix(read.table("x")); y <- read.table("y"); theta <- as.numeric(commandArgs(TRUE))
formula <- if (theta > 0) Surv(y$V1, y$V2) ~ ridge(x, theta = theta, scale = FALSE) else Surv(y$V1, y$V2) ~ x
fit <- coxph(formula, ties = "efron", control = coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 100))
cat(sprintf("%.12g", coef(fit)), sep = ",")
"""


def problem(name):
    """Values on unequal scales, and their (event, time). Rounding makes ties, and times of zero."""
    samples, features, decimals, _ = SHAPES[name]
    rng = np.random.RandomState(0)  # NumPy never changes this generator's stream
    X = rng.normal(size=(samples, features))
    failure, censoring = 3 * rng.exponential(np.exp(X[:, 1] - X[:, 0])), rng.exponential(8, samples)
    y = np.rec.fromarrays([failure < censoring, np.minimum(failure, censoring).round(decimals)], names="event,time")
    return 8 + X * rng.uniform(0.3, 3, features), y


def from_r(name):
    X, y = problem(name)
    with TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/x", X)
        np.savetxt(f"{folder}/y", np.c_[y["time"], y["event"]])
        Path(folder, "fit.R").write_text(SCRIPT)
        return subprocess.check_output(["Rscript", "fit.R", str(SHAPES[name][3])], cwd=folder, text=True).strip()


if __name__ == "__main__":
    STORED.write_text("".join(f"{name},{from_r(name)}\n" for name in SHAPES))
