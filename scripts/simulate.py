"""Check by simulation that the evaluation does not flatter. The tests hold quick versions of these.

noise        every model's cross-validated AUC, and how often the permutation test rejects, on pure noise
coverage     how often the 95% intervals hold the performance on new patients
designs      how often flawed studies are called better than chance, on real expression with shuffled labels
matryoshka   how often sets are called smaller than chance gives, on pure noise
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from benchmarks.measure import header, row
from flawed_designs import DESIGNS, deal
from joblib import Parallel, delayed

from cage_torch import evaluate, load_leukemia, make_synthetic
from cage_torch.device import Compute
from cage_torch.learners.baselines import NO_GENES
from cage_torch.learners.experiment import Context
from cage_torch.learners.learner import Contender, Fit, Learner
from cage_torch.learners.registry import EXPERIMENTS
from cage_torch.learners.training import Table, TrainingSet
from cage_torch.outcomes.classes.metrics import METRICS, score
from cage_torch.significance import LEVEL

MODELS: dict[str, dict] = {"averaging": {"subset_size": 50}, "classify": {}, "cage": {}, "matryoshka": {"max_sets": 1}}
# Patients, planted genes and their effect.
SETTINGS = {"noise": (80, 0, 0.0), "weak": (80, 20, 0.5), "strong": (80, 20, 1.0), "small": (30, 20, 1.0)}
NEW_PATIENTS = 1000


def noise_trial(model: str, permutations: int | None, seed: int) -> list[float]:
    cohort = make_synthetic(150, 20_000, 0, seed=seed)
    study = evaluate(
        cohort, experiment=model, model=MODELS[model], scheme="cv", repeats=1, permutations=permutations, seed=seed
    )
    own, null = (entry.rows(study.metrics)[["auc", "log_loss"]].mean() for entry in (study.main, NO_GENES))
    test = study.permutation_test
    return [own["auc"], own["log_loss"] - null["log_loss"], test.p_value <= LEVEL if test else np.nan]


class Remembering:
    def __init__(self, learner: Learner, fits: list[Fit]) -> None:
        self.learner, self.fits = learner, fits

    def fit(self, table: Table, sets: Sequence[TrainingSet]) -> list[Fit]:
        self.fits += self.learner.fit(table, sets)
        return self.fits[-len(sets) :]


def coverage_trial(model: str, setting: str, seed: int) -> list[bool]:
    """Whether each interval holds what the splits' models score on new patients.

    Last comes whether the AUC's interval flatters the final model, by lying wholly above its true AUC.
    """
    patients, planted, effect = SETTINGS[setting]
    population = make_synthetic(patients + NEW_PATIENTS, 1000, planted, effect, seed=seed)
    studied = population.samples.groupby("label").cumcount().to_numpy() < patients // 2
    experiment, fits = EXPERIMENTS[model](**MODELS[model]), list[Fit]()
    usual = experiment.contenders

    def remembering(self: object, context: Context) -> list[Contender]:
        main = usual(context)[0]
        return [replace(main, learner=Remembering(main.learner, fits))]

    with patch.object(type(experiment), "contenders", remembering):
        study = evaluate(
            population.take_samples(studied), experiment=experiment, scheme="cv", repeats=2, permutations=0, seed=seed
        )
    found = study.main.rows(study.estimates).set_index("metric")

    new, compute = population.take_samples(~studied), Compute.choose()
    table, everyone = Table(new.expression.mT.to(compute.device), compute), compute.tensor(np.arange(NEW_PATIENTS))
    said = [fit.predictor.predict(table, everyone, None).cpu().numpy() for fit in fits]
    truth = score(np.stack(said), (new.samples["label"] == "case").to_numpy(int))
    covered = [found.loc[name, "low"] <= truth[name][:-1].mean() <= found.loc[name, "high"] for name in METRICS]
    return [*covered, found.loc["auc", "low"] > truth["auc"][-1]]


def design_trial(model: str, design: str, effect: float, permutations: int | None, seed: int) -> list[float]:
    """On 80 patients and 2,000 genes of the bundled cohort."""
    rng = np.random.default_rng(seed)
    expression = load_leukemia().to_frame().sample(80, random_state=rng).sample(2000, axis=1, random_state=rng)
    arguments = DESIGNS[design](*deal(expression, effect, rng), rng)
    if not EXPERIMENTS[model].takes_covariates:
        arguments.pop("covariates", None)
    study = evaluate(
        **arguments, experiment=model, model=MODELS[model], scheme="cv", repeats=1, permutations=permutations, seed=seed
    )
    auc = study.main.rows(study.estimates).set_index("metric").loc["auc", "estimate"]
    return [auc, study.verdict.better_than_chance]


def matryoshka_trial(seed: int) -> list[bool]:
    study = evaluate(
        make_synthetic(30, 500, 0, seed=seed), experiment="matryoshka", model={"max_sets": 1}, folds=2, seed=seed
    )
    return [study.verdict.convincing]


def repeat(trial: Callable[[int], list], trials: int) -> list[str]:
    """Each outcome's mean and standard error."""
    outcomes = np.array(Parallel(torch.get_num_threads())(delayed(trial)(seed) for seed in range(trials)), float)
    errors = outcomes.std(0, ddof=1) / trials**0.5
    return [
        "" if np.isnan(mean) else f"{mean:.3f} ± {error:.3f}"
        for mean, error in zip(outcomes.mean(0), errors, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["noise", "coverage", "designs", "matryoshka"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=["averaging", "classify"])
    parser.add_argument("--permutations", type=int, help="test by refitting, in place of the default test")
    parser.add_argument("--designs", nargs="+", choices=list(DESIGNS), default=list(DESIGNS))
    parser.add_argument("--effect", type=float, default=0, help="for designs: plant a real signal, of so many SDs")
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
    elif arguments.study == "designs":
        header("Model", "Design", "AUC", "Share called better than chance")
        for model in arguments.models:
            for design in arguments.designs:
                trial = partial(design_trial, model, design, arguments.effect, arguments.permutations)
                row(model, design, *repeat(trial, trials))
    else:
        header("Cohorts", "Share called smaller than chance")
        row(trials, *repeat(matryoshka_trial, trials))


if __name__ == "__main__":
    main()
