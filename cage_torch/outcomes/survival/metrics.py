"""Scores of held-out survival predictions, for many models or many weightings of the samples at once.

Censoring is allowed for by weighting each sample by one over its chance of still being followed, which is
estimated from the samples that are scored.
"""

from collections.abc import Sequence

import numpy as np

from cage_torch.outcomes.concordance import count_pairs
from cage_torch.outcomes.outcome import Metric
from cage_torch.outcomes.survival.curves import still_followed


def spelled(horizon: float) -> str:
    return f"{horizon:.10g}"


def metrics_at(horizons: Sequence[float]) -> dict[str, Metric]:
    metrics = {
        "concordance": Metric("C-index"),
        "uno_concordance": Metric("Uno's C-index"),
        "brier": Metric("Mean Brier score", is_loss=True, unseen_error=0.75),
    }
    for time in map(spelled, horizons):
        metrics[f"brier_at_{time}"] = Metric(f"Brier score at {time}", is_loss=True, unseen_error=0.75, brief=False)
    for time in map(spelled, horizons):
        metrics[f"calibration_at_{time}"] = Metric(f"Observed ÷ expected at {time}", scale="ratio", brief=False)
    return metrics


def concordances(
    risks: np.ndarray, targets: np.ndarray, weights: np.ndarray, batches: np.ndarray | None, until: float
) -> dict[str, np.ndarray]:
    """Harrell's, and Uno's for the events up to `until`. Whoever is censored at an event's time outlived it."""
    time, event = targets["time"], targets["event"]
    places = 2 * np.unique(time, return_inverse=True)[1] + ~event
    pairs = count_pairs(risks, places, event, weights, batches)
    emphasis = (time <= until) / still_followed(targets).at(time, just_before=True) ** 2
    return {"concordance": pairs.concordance(), "uno_concordance": pairs.concordance(emphasis)}


def at_horizons(
    survival: np.ndarray, targets: np.ndarray, weights: np.ndarray, horizons: Sequence[float]
) -> dict[str, np.ndarray]:
    """Brier scores and calibration of [models, samples, horizons]; NaN at a horizon that no one was followed to."""
    time, followed = targets["time"], still_followed(targets)
    event_weights = targets["event"] / followed.at(time, just_before=True)

    def mean(values: np.ndarray) -> np.ndarray:
        return (weights @ values.T).ravel() / weights.sum(1)

    briers, ratios = {}, {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for horizon, chance in zip(horizons, np.moveaxis(survival, 2, 0), strict=True):
            failed, survived = event_weights * (time <= horizon), (time > horizon) / followed.at(horizon)
            briers[f"brier_at_{spelled(horizon)}"] = mean(failed * chance**2 + survived * (1 - chance) ** 2)
            observed = mean(failed[None]) if followed.at(horizon) > 0 else np.nan
            ratios[f"calibration_at_{spelled(horizon)}"] = observed / mean(1 - chance)
        stacked = np.stack(list(briers.values()))
        return {"brier": np.nansum(stacked, 0) / np.isfinite(stacked).sum(0), **briers, **ratios}
