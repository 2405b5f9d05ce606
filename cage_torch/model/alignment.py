"""Bringing a predictor to a cohort from another lab or platform. No step sees that cohort's labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError
from cage_torch.learners.linear import LinearPredictor
from cage_torch.learners.training import Table
from cage_torch.model.handling import Handling, Prevalence
from cage_torch.model.scale import Scale
from cage_torch.model.transform import LEAST_WHOLE, Transform, survey
from cage_torch.outcomes.outcome import Mix, Outcome

FEWEST_SAMPLES = 10
# Another lab also labels a little differently, so the scores say nothing about this much more of its patients.
DOUBT = 0.03


def require_enough(samples: int, handling: Handling) -> None:
    if samples < FEWEST_SAMPLES:
        raise InputError(
            f"A cohort of {samples} is too small to align: each gene's mean and SD need at least {FEWEST_SAMPLES} "
            "samples. Align a larger cohort from the same lab and platform, save the aligned model, and use that "
            f"without {handling.option('align')}."
        )


def own_transform(raw: Tensor, trained: Transform | None = None) -> Transform:
    """What brings these [samples, genes] to a log-like scale, whatever the training cohort needed.

    But the few counts of a panel say nothing of depth except through the reference genes that it was `trained` with.
    """
    present = ~raw.isnan().all(0)
    facts, everyone = survey(raw[:, present], Compute.choose("cpu")), np.arange(len(raw))
    references = trained.reference if trained is not None and trained.depth == "reference" else None
    are_counts = facts.low.min() >= 0 and np.median(facts.whole) >= LEAST_WHOLE
    if trained is not None and references is not None and are_counts and present[references.genes].all():
        return trained
    return Transform.decide("auto", facts, everyone, np.zeros(len(raw), int)).with_reference(raw)


def varies(centre: Tensor, sd: Tensor) -> Tensor:
    """By more than rounding."""
    return sd > 1e-5 * centre.abs()


def on_scale(predictor: LinearPredictor, old: Scale, new: Scale) -> LinearPredictor:
    """The predictor that scores values on the `new` scale as if each gene had been given its `old` mean and SD.

    For genes that are absent there, or do not vary, training means stand in.
    """
    old_centre, old_sd = old.centre[predictor.genes].double(), old.sd[predictor.genes].double()
    centre, sd = new.centre[predictor.genes].double(), new.sd[predictor.genes].double()
    usable = varies(centre, sd) & (old_sd > 0)
    gain = torch.where(usable, old_sd / sd, 1)
    offset = torch.where(usable, old_centre - gain * centre, predictor.fill)
    return replace(
        predictor,
        coef=predictor.coef * gain * usable,
        fill=(predictor.fill - offset) / gain,
        intercept=predictor.intercept + (predictor.coef * offset).sum(1),
        winsor_limit=None if predictor.winsor_limit is None else predictor.winsor_limit / gain,
    )


def member_scores(predictor: LinearPredictor, values: Tensor, covariates: np.ndarray | None) -> Tensor:
    """[members, samples] on the CPU, of transformed [samples, genes]."""
    used, compact = predictor.compact()
    table = Table(values[:, used].mT.double().contiguous(), Compute.choose("cpu"))
    known = None if covariates is None else torch.tensor(covariates)
    return compact.scores(table, slice(None), known)


def fit_to_mix(
    predictor: LinearPredictor, scores: Tensor, outcome: Outcome, counts: Sequence[int], prevalence: Prevalence
) -> tuple[LinearPredictor, Mix, np.ndarray]:
    """Move the intercepts and any prior to suit the cohort with these [members, samples] scores, and predict it."""
    one_each = len(scores) == len(outcome.effect_names)
    effects = scores if one_each else (predictor.weights @ scores)[None]
    sd, doubt = scores.std(1), 0.0
    if predictor.slopes is not None and predictor.slopes[0] == 0:  # That slope gives the class shares.
        doubt, weights = DOUBT, predictor.weights * (1 - DOUBT)
        weights[0] += DOUBT
        predictor = replace(predictor, weights=weights)

    def under(mix: Mix) -> LinearPredictor:
        moved = replace(predictor, intercept=predictor.intercept + torch.tensor(mix.offsets) * sd)
        if predictor.log_prior is None or mix.shares is None:
            return moved
        return replace(moved, log_prior=torch.tensor(mix.shares).log())

    def predict(mix: Mix) -> np.ndarray:
        moved = under(mix)
        return moved.from_scores(scores + (moved.intercept - predictor.intercept).unsqueeze(1)).numpy()

    mix = outcome.find_mix(effects.numpy(), predict, np.array(counts), prevalence)
    return under(mix), mix._replace(doubt=doubt), predict(mix)
