"""Write cv_glmnet.csv, the probabilities from R's `cv.glmnet` on the problems below. Needs Rscript and glmnet."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

STORED = Path(__file__).with_name("cv_glmnet.csv")
# Training samples, features and classes.
SHAPES = {"wide": (60, 300, 2), "tall": (120, 8, 2), "multinomial": (80, 150, 4)}
NEW_SAMPLES = 8
SCRIPT = """
suppressMessages(library(glmnet))
x <- as.matrix(read.table("x")); y <- scan("y", quiet = TRUE); folds <- scan("folds", quiet = TRUE) + 1
train <- seq_along(y)
fit <- cv.glmnet(x[train, ], y, family = if (max(y) > 1) "multinomial" else "binomial", alpha = 0.5, foldid = folds)
said <- matrix(predict(fit, x[-train, ], s = "lambda.min", type = "response"), nrow(x) - length(y))
if (ncol(said) == 1) said <- cbind(1 - said, said)
cat(t(said), sep = ",")
"""


def problem(name):
    """Training values on unequal scales, their classes and folds, and new samples."""
    samples, features, classes = SHAPES[name]
    rng = np.random.RandomState(0)  # NumPy never changes this generator's stream
    y = np.arange(samples + NEW_SAMPLES) % classes
    X = rng.normal(size=(len(y), features))
    X[:, :6] += rng.normal(size=(classes, 6))[y]
    X = 8 + X * rng.uniform(0.1, 3, features)
    return X[:samples], y[:samples], np.arange(samples) % 5, X[samples:]


def from_r(name):
    X, y, folds, new = problem(name)
    with TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/x", np.vstack([X, new]))
        np.savetxt(f"{folder}/y", y)
        np.savetxt(f"{folder}/folds", folds)
        return subprocess.check_output(["Rscript", "-e", SCRIPT], cwd=folder, text=True).strip()


if __name__ == "__main__":
    STORED.write_text("".join(f"{name},{from_r(name)}\n" for name in SHAPES))
