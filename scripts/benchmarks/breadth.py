"""Every feature, from tiny to large cohorts, beside what a user would run instead: seconds and peak memory.

Each measurement is a fresh process. A call is timed without its imports, and a command with them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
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
from sklearn.model_selection import cross_validate
from cage_torch import *
options = dict(random_state=0, device=DEVICE)
"""
PEERS = """
import joblib
from scipy.optimize import linprog
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit, cross_validate, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
def bagging(size=50):
    members = BaggingClassifier(LogisticRegression(), 50, max_features=size, bootstrap=False)
    return make_pipeline(StandardScaler(), members)
def by_loss(X, y):
    fits = (LogisticRegression(C=np.inf).fit(gene, y).predict_proba(gene) for gene in X.T[:, :, None])
    return np.array([-log_loss(y, said) for said in fits])
def least_l1(X, y):
    Z = StandardScaler().fit_transform(X)
    rows = np.c_[Z, -Z, y * 0 + 1, y * 0 - 1] * (2 * y - 1)[:, None]
    return linprog(np.r_[np.ones(2 * Z.shape[1]), 0, 0], A_ub=-rows, b_ub=-np.ones(len(y)))
tuned = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss"))
plain = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2))
components = make_pipeline(StandardScaler(), PCA(20), LogisticRegression(C=np.inf))
search = GridSearchCV(components, {"pca__n_components": range(1, 21)})
"""
READ = "pd.read_csv('table.csv', index_col=0).T.join(pd.read_csv('sheet.csv', index_col=0))"
RUN = "cage_torch.run data=file data.path=cohort.h5 device=DEVICE"
CLASSIFY = f"{RUN} experiment=classify evaluation.repeats=1 hydra.run.dir=out"


class Feature(NamedTuple):
    """In a call, what stands before " | " is done before the clock starts."""

    name: str
    ours: str
    peer_name: str = ""
    peer: str = ""
    most: int = 10_000  # the most samples at which the feature makes sense
    peer_most: int = 10_000  # beyond which the peer takes from minutes to hours


CALLS = [
    Feature("Read CSV and sheet", "read_cohort('table.csv', 'sheet.csv')", "`read_csv`", READ, 1200),
    Feature("Averaging, fit", "RandomSubsetClassifier(**options).fit(X, y)", "bagging", "bagging().fit(X, y)"),
    Feature(
        "Averaging, predict",
        "m = RandomSubsetClassifier(**options).fit(X, y) | m.predict_proba(X)",
        "bagging",
        "m = bagging().fit(X, y) | m.predict_proba(X)",
    ),
    Feature(
        "Guided, fit",
        "GuidedSubsetClassifier(**options).fit(X, y)",
        "`LogisticRegressionCV`",
        "tuned.fit(X, y)",
        peer_most=1200,
    ),
    Feature(
        "Guided, predict",
        "m = GuidedSubsetClassifier(**options).fit(X, y) | m.predict_proba(X)",
        "`LogisticRegression`",
        "plain.fit(X, y) | plain.predict_proba(X)",
    ),
    Feature(
        "Guided, `cross_validate`",
        "cross_validate(GuidedSubsetClassifier(**options), X, y)",
        "`LogisticRegressionCV`",
        "cross_validate(tuned, X, y)",
        1200,
        230,
    ),
    Feature(
        "CAGE, 20 ranked genes",
        "CageClassifier('ranked_genes', 20, DEVICE).fit(X, y)",
        "a fit for each gene",
        "make_pipeline(SelectKBest(by_loss, k=20), LogisticRegression(C=np.inf)).fit(X, y)",
        peer_most=230,
    ),
    Feature(
        "The same",
        "CageClassifier('ranked_genes', 20, DEVICE).fit(X, y)",
        "`SelectKBest`'s t-test",
        "make_pipeline(SelectKBest(k=20), LogisticRegression(C=np.inf)).fit(X, y)",
    ),
    Feature(
        "CAGE, choose M",
        "CageClassifier('correlation_pcs', None, DEVICE, 20).fit(X, y)",
        "`GridSearchCV`",
        "search.fit(X, y)",
        1200,
    ),
    Feature(
        "CAGE, predict",
        "m = CageClassifier('correlation_pcs', 20, DEVICE).fit(X, y) | m.predict_proba(X)",
        "`PCA` pipeline",
        "components.fit(X, y) | components.predict_proba(X)",
        1200,
    ),
    Feature("PCA", "PCA(device=DEVICE).fit(X)", "`PCA`", "PCA(svd_solver='full').fit(X)", 1200),
    Feature("Matryoshka, first set", "matryoshka(X, y, max_sets=1, device=DEVICE)", "`linprog`", "least_l1(X, y)", 230),
]
COMMANDS = [
    Feature("Start-up: `run --help`", "cage_torch.run --help", "its imports", "pass", 40),
    Feature("`convert`", "cage_torch.convert data.path=table.csv data.samples=sheet.csv", "`read_csv`", READ, 1200),
    Feature(
        "`run`, averaging",
        RUN,
        "bagging",
        "[cross_validate(bagging(n), X, y, cv=StratifiedShuffleSplit(30, test_size=0.4)) for n in (50, 100, 150)]",
        peer_most=1200,
    ),
    Feature(
        "`cage`, one method",
        f"{RUN} experiment=cage model.method=correlation_pcs model.max_features=20",
        "`GridSearchCV`",
        "cross_validate(search, X, y); search.fit(X, y)",
        1200,
        230,
    ),
    Feature(
        "`matryoshka`, one set, 19 shuffles",
        f"{RUN} experiment=matryoshka model.max_sets=1 model.first_sets=1 model.shuffles=19",
        "`linprog`",
        "[least_l1(X, np.random.permutation(y)) for _ in range(25)]",
        230,
        40,
    ),
    Feature(
        "`classify`, 19 permutations",
        f"{CLASSIFY} evaluation.permutations=19",
        "`permutation_test_score`",
        "permutation_test_score(tuned, X, y, n_permutations=19)",
        1200,
        40,
    ),
    Feature(
        "`classify`, 5 folds",
        f"{CLASSIFY} evaluation.permutations=0",
        "`cross_validate`",
        "cross_validate(tuned, X, y); tuned.fit(X, y)",
        peer_most=230,
    ),
    Feature(
        "`predict`",
        "cage_torch.predict model=out data.path=cohort.h5 device=DEVICE",
        "a stored pipeline",
        "joblib.dump(plain.fit(X, y), 'm') | pd.DataFrame(joblib.load('m').predict_proba(X)).to_csv('p.csv')",
    ),
    Feature("`report`", "cage_torch.report path=out"),
]


def run(options: Options) -> None:
    shapes = SHAPES[: 2 if options.quick else None]
    header("Feature (peer)", *(f"{samples:,} × {genes:,}" for samples, genes in shapes), "Peak GB")
    with TemporaryDirectory() as root:
        folders = [write_inputs(*shape, Path(root)) for shape in shapes]
        for feature in (*CALLS, *COMMANDS):
            cells, peak = [""] * len(shapes), ""
            for place, ((samples, _), folder) in enumerate(zip(shapes, folders, strict=True)):
                if samples <= feature.most:
                    sides = [time_ours(feature, options.device, folder)]
                    sides += [time_peer(feature, folder)] if feature.peer and samples <= feature.peer_most else []
                    cells[place] = beside([np.format_float_positional(side[0], 2, False, False, "-") for side in sides])
                    peak = beside([f"{side[1]:.1f}" for side in sides])
            row(beside([feature.name, feature.peer_name]), *cells, peak)


def beside(texts: list[str]) -> str:
    return texts[0] + "".join(f" ({text})" for text in texts[1:] if text)


def write_inputs(samples: int, genes: int, root: Path) -> Path:
    cohort, folder = make_synthetic(samples, genes, 40, 6 / samples**0.5, seed=7), root / str(samples)
    save_cohort(cohort, folder / "cohort.h5")
    if samples <= 1200:
        (folder / "table.csv").write_bytes(as_text(cohort.to_frame().T))
        cohort.samples.to_csv(folder / "sheet.csv")
    return folder


def time_ours(feature: Feature, device: str, folder: Path) -> tuple[float, float]:
    if feature in COMMANDS:
        return process("-m", *feature.ours.replace("DEVICE", device).split(), cwd=folder)[:2]
    return time_call(f"{SETUP}DEVICE = '{device}'{OURS}", feature.ours, folder)


def time_peer(feature: Feature, folder: Path) -> tuple[float, float]:
    setup = "import time, pandas as pd\n" if feature.peer == READ else SETUP + PEERS
    if feature not in COMMANDS:
        return time_call(setup, feature.peer, folder)
    before, _, timed = feature.peer.rpartition(" | ")
    if before:
        process("-c", setup + before, cwd=folder)
    return process("-c", setup + timed, cwd=folder)[:2]


def time_call(setup: str, code: str, folder: Path) -> tuple[float, float]:
    """The best of up to ten calls, or of as many as start within three seconds."""
    before, _, timed = code.rpartition(" | ")
    loop = "times = []\nwhile len(times) < 10 and sum(times) < 3:\n"
    loop += f"    start = time.perf_counter(); {timed}; times.append(time.perf_counter() - start)\nprint(min(times))"
    _, peak, printed = process("-c", f"{setup}{before}\n{loop}", cwd=folder)
    return float(printed), peak
