"""Check by simulation that the evaluation does not flatter. The tests hold quick versions of these.

noise        every model's cross-validated AUC, and how often the permutation test rejects, on pure noise
coverage     how often the 95% intervals hold the performance on new patients
matryoshka   how often sets are called smaller than chance gives, on pure noise
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from benchmarks.measure import header, row
from joblib import Parallel, delayed

from cage_torch import Cohort, make_synthetic
from cage_torch.device import Compute
from cage_torch.evaluation.evaluate import Contender, Evaluator
from cage_torch.evaluation.intervals import estimate, p_value
from cage_torch.evaluation.metrics import METRICS, score
from cage_torch.evaluation.splits import Plan
from cage_torch.evaluation.task import Question, define_task
from cage_torch.experiments.console import Console
from cage_torch.experiments.matryoshka import MatryoshkaStudy
from cage_torch.methods.averaging import Averaging
from cage_torch.methods.cage import Cage
from cage_torch.methods.guided import Guided
from cage_torch.methods.method2 import Vote
from cage_torch.methods.predictor import Fit, Method
from cage_torch.methods.training import Table, TrainingSet
from cage_torch.transform import Transform

MODELS: dict[str, Method] = {"averaging": Averaging(), "guided": Guided(), "cage": Cage(), "matryoshka": Vote()}
# Patients, planted genes and their effect.
SETTINGS = {"noise": (80, 0, 0.0), "weak": (80, 20, 0.5), "strong": (80, 20, 1.0), "small": (30, 20, 1.0)}
NEW_PATIENTS = 1000


def evaluator_of(cohort: Cohort, plan: Plan, seed: int) -> Evaluator:
    return Evaluator(define_task(cohort, Question()), plan, seed, Compute.choose())


def evaluated(evaluator: Evaluator, model: str) -> dict[str, pd.DataFrame]:
    return evaluator.evaluate([Contender(model, MODELS[model])], lambda done, total: None)


def noise_trial(model: str, permutations: int, seed: int) -> list[float]:
    cohort = make_synthetic(150, 20_000, 0, seed=seed)
    tables = evaluated(evaluator_of(cohort, Plan(permutations=permutations), seed), model)
    means = tables["metrics"].groupby("model")[["auc", "log_loss"]].mean()
    auc, excess = means.loc[model, "auc"], means.loc[model, "log_loss"] - means.loc["no_genes", "log_loss"]
    return [auc, excess, p_value(auc, tables["permutations"]["auc"].to_numpy()) <= 0.05 if permutations else np.nan]


def coverage_trial(model: str, setting: str, seed: int) -> list[bool]:
    """Whether each interval holds what the splits' models score on new patients.

    Last comes whether the AUC's interval flatters the final model, by lying wholly above its true AUC.
    """
    patients, planted, effect = SETTINGS[setting]
    population = make_synthetic(patients + NEW_PATIENTS, 1000, planted, effect, seed=seed)
    studied = population.samples.groupby("label").cumcount().to_numpy() < patients // 2
    evaluator, fits = evaluator_of(population.take_samples(studied), Plan(repeats=2), seed), []

    def remembering(table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        fits.extend(MODELS[model](table, sets))
        return fits[-len(sets) :]

    contender = Contender(model, remembering)
    tables = evaluator.evaluate([contender], lambda done, total: None)
    evaluator.fit_whole(contender)
    found = estimate(tables["metrics"], tables["predictions"], evaluator.task.classes, [])
    found = found.set_index(["model", "metric"]).loc[model]

    new, compute = population.take_samples(~studied), evaluator.compute
    table, everyone = Table.of(new.expression, Transform(), compute), compute.tensor(np.arange(NEW_PATIENTS))
    said = [fit.predictor.log_proba(fit.predictor.scores(table, everyone)).cpu().numpy() for fit in fits]
    truth = score(np.stack(said), (new.samples["label"] == "case").to_numpy(int))
    covered = [found.loc[name, "low"] <= truth[name][:-1].mean() <= found.loc[name, "high"] for name in METRICS]
    return [*covered, found.loc["auc", "low"] > truth["auc"][-1]]


def matryoshka_trial(seed: int) -> list[bool]:
    evaluator = evaluator_of(make_synthetic(30, 500, 0, seed=seed), Plan(folds=2), seed)
    return [MatryoshkaStudy(max_sets=1).run(evaluator, Console()).facts["matryoshka"]["p_value"] <= 0.05]


def repeat(trial: Callable[[int], list], trials: int) -> list[str]:
    """Each outcome's mean and standard error."""
    outcomes = np.array(Parallel(-1)(delayed(trial)(seed) for seed in range(trials)), float)
    errors = outcomes.std(0, ddof=1) / trials**0.5
    return [
        "" if np.isnan(mean) else f"{mean:.3f} ± {error:.3f}"
        for mean, error in zip(outcomes.mean(0), errors, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["noise", "coverage", "matryoshka"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=["averaging", "guided"])
    parser.add_argument("--permutations", type=int, default=19)
    arguments = parser.parse_args()
    trials = arguments.trials
    if arguments.study == "noise":
        header("Model", "Cohorts", "AUC", "Log-loss above the baseline", "Share rejected at 5%")
        for model in arguments.models:
            row(model, trials, *repeat(partial(noise_trial, model, arguments.permutations), trials))
    elif arguments.study == "coverage":
        header("Model", "Signal", *METRICS, "Flatters")
        for model in arguments.models:
            for setting in SETTINGS:
                row(model, setting, *(cell[:5] for cell in repeat(partial(coverage_trial, model, setting), trials)))
    else:
        header("Cohorts", "Share called smaller than chance")
        row(trials, *repeat(matryoshka_trial, trials))


if __name__ == "__main__":
    main()
