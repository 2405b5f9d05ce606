"""Every feature, from tiny to large cohorts, beside what a user would run instead: seconds and peak memory.

Each measurement is a fresh process. A call is timed without its imports, and a command with them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from stand_ins import as_text

from benchmarks.measure import Options, header, process, row
from cage_torch import make_synthetic, save_cohort

SHAPES = ((40, 500), (230, 9000), (1200, 25_000), (10_000, 60_000))
SETUP = """
import time, warnings; warnings.simplefilter("ignore")
import numpy as np, pandas as pd, h5py
with h5py.File("cohort.h5") as file:
    X, y = file["expression"][:], file["annotations/0"][:] == b"case"
"""
OURS = """
from cage_torch import *
options = dict(random_state=0, device=DEVICE)
"""
PEERS = """
from scipy.optimize import linprog
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, cross_validate, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
bagging = make_pipeline(StandardScaler(), BaggingClassifier(LogisticRegression(), 50, max_features=50, bootstrap=False))
tuned = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss"))
"""
FULL_LP = (
    "Z = StandardScaler().fit_transform(X); A = np.c_[Z, -Z, y * 0 + 1, y * 0 - 1] * (2 * y - 1)[:, None]; "
    "linprog(np.r_[np.ones(2 * Z.shape[1]), 0, 0], A_ub=-A, b_ub=-np.ones(len(y)))"
)
# A feature, the most samples at which it makes sense, our code, and the peer's name and code.
# What stands before a "|" is done before the clock starts.
CALLS = [
    ("Read CSV", 1200, "read_cohort('table.csv', 'sheet.csv')", "`read_csv`", "pd.read_csv('table.csv', index_col=0)"),
    ("Averaging: fit", 10_000, "RandomSubsetClassifier(**options).fit(X, y)", "bagging", "bagging.fit(X, y)"),
    (
        "Averaging: predict",
        10_000,
        "m = RandomSubsetClassifier(**options).fit(X, y) | m.predict_proba(X)",
        "bagging",
        "bagging.fit(X, y) | bagging.predict_proba(X)",
    ),
    ("Guided: fit", 10_000, "GuidedSubsetClassifier(**options).fit(X, y)", "`LogisticRegressionCV`", "tuned.fit(X, y)"),
    (
        "Guided: predict",
        10_000,
        "m = GuidedSubsetClassifier(**options).fit(X, y) | m.predict_proba(X)",
        "`LogisticRegression`",
        "m = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2)).fit(X, y) | m.predict_proba(X)",
    ),
    (
        "CAGE: 20 ranked genes",
        10_000,
        "CageClassifier('ranked_genes', 20, DEVICE).fit(X, y)",
        "`SelectKBest`",
        "make_pipeline(SelectKBest(k=20), LogisticRegression(C=np.inf)).fit(X, y)",
    ),
    (
        "CAGE: choose M",
        1200,
        "CageClassifier('correlation_pcs', None, DEVICE, 20).fit(X, y)",
        "`GridSearchCV`",
        "GridSearchCV(make_pipeline(StandardScaler(), PCA(), LogisticRegression(C=np.inf)), "
        "{'pca__n_components': range(1, 21)}).fit(X, y)",
    ),
    ("PCA", 1200, "PCA(device=DEVICE).fit(X)", "`PCA`", "PCA(svd_solver='full').fit(X)"),
    ("Matryoshka: first set", 230, "matryoshka(X, y, max_sets=1, device=DEVICE)", "`linprog`", FULL_LP),
]
CLASSIFY = "run experiment=classify data=file data.path=cohort.h5 evaluation.repeats=1 hydra.run.dir=out device=DEVICE"
COMMANDS = [
    (
        "`convert`",
        1200,
        "convert data.path=table.csv data.samples=sheet.csv out=copy.h5",
        "`read_csv`",
        "pd.read_csv('table.csv', index_col=0)",
    ),
    (
        "`classify`, 5 folds",
        10_000,
        f"{CLASSIFY} evaluation.permutations=0",
        "`cross_validate`",
        "cross_validate(tuned, X, y); tuned.fit(X, y)",
    ),
    (
        "`classify`, 19 permutations",
        230,
        f"{CLASSIFY} evaluation.permutations=19",
        "`permutation_test_score`",
        "permutation_test_score(tuned, X, y, n_permutations=19)",
    ),
    ("`predict`", 10_000, "predict model=out data.path=cohort.h5 device=DEVICE", "", ""),
    ("`report`", 10_000, "report path=out", "", ""),
]
# Past this many samples, these peers take from minutes to hours.
SLOW_PEERS = {"`LogisticRegressionCV`": 1200, "`cross_validate`": 230, "`permutation_test_score`": 40}


def run(options: Options) -> None:
    header("Feature", "Samples × genes", "Seconds", "Peak GB", "Peer", "Its seconds", "Its peak GB", "Gain")
    for samples, genes in SHAPES[: 2 if options.quick else None]:
        with TemporaryDirectory() as folder:
            write_inputs(samples, genes, Path(folder))
            for entry in (*CALLS, *COMMANDS):
                name, most, code, peer, peer_code = entry
                if samples > most:
                    continue
                if entry in COMMANDS:
                    ours = process("-m", *f"cage_torch.{code}".replace("DEVICE", options.device).split(), cwd=folder)[
                        :2
                    ]
                else:
                    ours = call(OURS, code, options.device, folder)
                cells = [""] * 4
                if peer and samples <= SLOW_PEERS.get(peer, samples):
                    theirs = call("" if peer == "`read_csv`" else PEERS, peer_code, "", folder, whole=entry in COMMANDS)
                    cells = [peer, f"{theirs[0]:.3g}", f"{theirs[1]:.1f}", f"{theirs[0] / ours[0]:.1f}×"]
                row(name, f"{samples:,} × {genes:,}", f"{ours[0]:.3g}", f"{ours[1]:.1f}", *cells)


def write_inputs(samples: int, genes: int, folder: Path) -> None:
    cohort = make_synthetic(samples, genes, 40, 6 / samples**0.5, seed=7)
    save_cohort(cohort, folder / "cohort.h5")
    if samples <= 1200:
        (folder / "table.csv").write_bytes(as_text(cohort.to_frame().T))
        cohort.samples.to_csv(folder / "sheet.csv")


def call(imports: str, code: str, device: str, folder: str, whole: bool = False) -> tuple[float, float]:
    """A quick call is repeated, and its best time taken; `whole` times the process instead."""
    before, _, timed = code.rpartition(" | ")
    loop = f"times = []\nwhile len(times) < {1 if whole else 5} and sum(times) < 1:\n"
    loop += f"    start = time.perf_counter(); {timed}; times.append(time.perf_counter() - start)\nprint(min(times))"
    taken, peak, printed = process("-c", f"{SETUP}DEVICE = '{device}'\n{imports}{before}\n{loop}", cwd=folder)
    return taken if whole else float(printed), peak
