"""`GuidedSubsetClassifier`'s out-of-fold log-loss on the two halves of the corpus, beside `cv.glmnet`'s."""

import numpy as np

from benchmarks.corpus import Corpus, Task
from benchmarks.measure import Options, header, row
from cage_torch import GuidedSubsetClassifier

# The defaults may be developed on these tasks, and on no others. A study's tasks are all in one half, and
# the studies that share patients with the nine cohorts of the section `guided` are in this one.
DEVELOPMENT = (
    "single/autism",
    "single/breast_er_nki",
    "single/marfan",
    "single/ovarian_partheen",
    "single/pomeroy",
    "transfer/bladder_stage/blaveri",
    "transfer/bladder_stage/stransky",
    "transfer/breast_er_signature_genes/nki",
    "transfer/breast_er_signature_genes/rotterdam",
    "transfer/colorectal_msi/tcga",
    "transfer/colorectal_msi_500/japan",
    "transfer/glioma_grade/phillips",
    "transfer/leukaemia_all_aml/golub",
    "transfer/leukaemia_t_b/chiaretti",
    "transfer/leukaemia_t_b/golub",
    "transfer/ovarian_histology/karlan",
    "transfer/prostate_metastasis/tomlins",
    "transfer/prostate_tumour/tomlins",
    "transfer/sex/colorectal",
    "transfer/sex/leukaemia",
    "transfer/sex_rnaseq/montgomery",
)


def log_loss(task: Task, device: str) -> float:
    X, y = task.expression.to_numpy(), task.class_numbers()
    losses = []
    for seed, held in enumerate(task.test_folds()):
        model = GuidedSubsetClassifier(seed, device, value_transform="none", allow_other_scale=True)
        said = model.fit(X[~held], y[~held]).predict_log_proba(X[held])
        losses.append(-said[np.arange(held.sum()), y[held]])
    return float(np.concatenate(losses).mean())


def run(options: Options) -> None:
    corpus = Corpus.from_options(options)
    peers = corpus.peers("classes").set_index("cohort")[:: 7 if options.quick else 1]
    developed = peers.index.isin(DEVELOPMENT)
    for title, half in (("Development half", peers[developed]), ("Held-out half", peers[~developed])):
        header(title, "Guided", "Version 0.2", "cv.glmnet")
        half = half.assign(ours=[log_loss(corpus.prepared(name), options.device) for name in half.index])
        figures = half[["ours", "guided_0_2", "elastic_net"]]
        for name, losses in [*figures.iterrows(), ("Mean", figures.mean())]:
            row(name, *(f"{loss:.3f}" for loss in losses))
        gain, wins = 1 - half["ours"].mean() / half["elastic_net"].mean(), (half["ours"] < half["elastic_net"]).sum()
        print(f"\n{gain:.1%} under the elastic net, and better on {wins} of {len(half)}.\n")
