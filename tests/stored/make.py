"""Write one small file of each current format version, and the predictions that the models must keep giving.

Run this when a format's version rises. Files of earlier versions are never replaced.
"""

from pathlib import Path

from cage_torch import (
    GuidedSubsetClassifier,
    RandomSubsetClassifier,
    evaluate,
    load_model,
    make_synthetic,
    save_cohort,
    save_model,
)
from cage_torch.io import cohort_file
from cage_torch.model import file as model_file

HERE = Path(__file__).parent

if __name__ == "__main__":
    cohort = make_synthetic(20, 12, 3, 2.0)
    cohort.samples["age"], cohort.samples["site"] = range(40, 60), ["Zürich", "Lyon", None, "Lyon"] * 5
    cohort.expression[0, 0] = float("nan")
    if not (path := HERE / f"cohort-v{cohort_file.VERSION}.h5").exists():
        save_cohort(cohort.noting("A note."), path)
    genes = cohort.to_frame()
    for name, classifier, X in (
        ("average", RandomSubsetClassifier(3, 4, random_state=0), genes),
        (
            "softmax",
            GuidedSubsetClassifier(0, "cpu", ["age", "site"], 1, 1),
            genes.join(cohort.samples[["age", "site"]]),
        ),
    ):
        if not (path := HERE / f"model-v{model_file.VERSION}-{name}.h5").exists():
            save_model(classifier.fit(X, cohort.samples["label"]), path)
            load_model(path).predict(cohort).to_csv(path.with_suffix(".csv"))
    if not (path := HERE / f"model-v{model_file.VERSION}-panel.h5").exists():
        panel = {"experiment": "panel", "model": {"n_genes": 3}, "covariates": "age", "repeats": 1}
        save_model(evaluate(cohort, "label", **panel, sensitivity=0.9, prevalence=0.1).model, path)
        load_model(path).predict(cohort).to_csv(path.with_suffix(".csv"))
