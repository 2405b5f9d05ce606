"""Scores of held-out predictions, for many models or many weightings of the samples at once."""

import numpy as np

from cage_torch.outcomes.outcome import Metric

METRICS = {
    "accuracy": Metric("Accuracy"),
    "sensitivity": Metric("Sensitivity"),
    "specificity": Metric("Specificity"),
    "balanced_accuracy": Metric("Balanced accuracy", brief=False),
    "auc": Metric("AUC"),
    "log_loss": Metric("Log-loss", is_loss=True, unseen_error=2),
    "brier": Metric("Brier score", is_loss=True, unseen_error=1, brief=False),
}
PREDICTIVE_VALUES = {"ppv": Metric("PPV", brief=False), "npv": Metric("NPV", brief=False)}


def score(
    log_proba: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None = None,
    batches: np.ndarray | None = None,
    called: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Every metric, as [models] or [weightings]; NaN where the samples cannot define it.

    `log_proba` is [models, samples, classes], and `weights`, for one model, is [weightings, samples].
    With more than two classes, sensitivity, specificity and AUC are means of each class against the
    rest, and the Brier score sums over the classes. Given `batches`, the AUC counts only pairs from
    one batch, and the calls are weighted so that a batch says nothing of the class. `called` is
    [models, samples], and by default the most probable class.
    """
    weights = np.ones((1, len(labels))) if weights is None else weights
    classes = log_proba.shape[2]
    truth = labels[:, None] == np.arange(classes)
    called = log_proba.argmax(2) if called is None else called
    present = np.flatnonzero(truth.any(0)).tolist()
    focus = [1] if classes == 2 else present

    blocks = _blocks(len(labels), batches)
    of_calls = weights * call_weights(labels, batches) if len(blocks) > 1 else weights

    def mean(values: np.ndarray, among: np.ndarray | None = None, by: np.ndarray = of_calls) -> np.ndarray:
        if among is None:
            return (by @ values.T).ravel() / by.sum(1)
        return (by @ (values * among).T).ravel() / (by @ among)

    def of_class(each: np.ndarray) -> np.ndarray:
        return log_proba.reshape(len(log_proba), -1).take(np.arange(len(each)) * classes + each, 1)

    def average(parts: list[np.ndarray]) -> np.ndarray:
        return sum(parts[1:], parts[0]) / len(parts)

    with np.errstate(invalid="ignore", divide="ignore"):
        right = (called == labels).astype(float)
        recall = {k: mean(right, truth[:, k]) for k in {*present, *focus}}
        if classes == 2:
            ranks, brier = {1: log_proba[:, :, 1] - log_proba[:, :, 0]}, np.exp(2 * of_class(1 - labels))
        else:
            ranks, brier = {k: log_proba[:, :, k] for k in focus}, np.square(np.exp(log_proba) - truth).sum(2)
        return {
            "accuracy": mean(right),
            "sensitivity": average([recall[k] for k in focus]),
            "specificity": average([mean(called != k, ~truth[:, k]) for k in focus]),
            "balanced_accuracy": average([recall[k] for k in present]) * (1 if len(present) > 1 else np.nan),
            "auc": average([_auc(ranks[k], truth[:, k], weights, blocks) for k in focus]),
            "log_loss": mean(-of_class(labels), by=weights),
            "brier": mean(brier, by=weights),
        }


def _blocks(samples: int, batches: np.ndarray | None) -> list[np.ndarray]:
    if batches is None or (batches == batches[:1]).all():
        return [np.arange(samples)]
    return [np.flatnonzero(batches == each) for each in np.unique(batches)]


def call_weights(labels: np.ndarray, batches: np.ndarray | None) -> np.ndarray:
    """With several batches, each sample counts as much as its own holds of other classes."""
    weights, blocks = np.ones(len(labels)), _blocks(len(labels), batches)
    for block in blocks if len(blocks) > 1 else ():
        weights[block] = 1 - np.bincount(labels[block])[labels[block]] / len(block)
    return weights


def _auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    """The weighted share of positive–negative pairs from one block that are in order, with ties as a half."""
    mixed = [block for block in blocks if 0 < positive[block].sum() < len(block)] or blocks[:1]
    in_order, pairs = np.sum([_pairs(scores, positive, weights.T, block) for block in mixed], 0)
    return in_order / pairs


def _pairs(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The weight of one block's pairs that are in order, and that of them all. `weights` is [samples, weightings]."""
    scores, models = scores.take(block, 1), len(scores)
    order = block.take(scores.argsort(1))
    is_positive = positive.take(order)
    positives, negatives = (np.flatnonzero(each).reshape(models, -1) for each in (is_positive, ~is_positive))
    # For each model, the weight of its lowest negatives: of none, of one, and so on.
    lowest = np.zeros((models, negatives.shape[1] + 1, weights.shape[1]))
    np.cumsum(weights.take(order.take(negatives), 0), 1, out=lowest[:, 1:])
    own, first = weights.take(order.take(positives), 0), np.arange(models)[:, None] * lowest.shape[1]
    in_order = [
        np.einsum("mpw,mpw->mw", own, lowest.reshape(-1, weights.shape[1]).take(first + counts.take(positives), 0))
        for counts in _negatives_below(np.sort(scores), is_positive)
    ]
    return np.stack([sum(in_order) / len(in_order), own.sum(1) * lowest[:, -1]]).reshape(2, -1)


def _negatives_below(ranked: np.ndarray, is_positive: np.ndarray) -> list[np.ndarray]:
    """How many lie below each positive of [models, places]. If any scores tie: without those that tie, and with."""
    through, differs = (~is_positive).cumsum(1), ranked[:, 1:] != ranked[:, :-1]
    if differs.all():
        return [through]
    steps = np.pad(differs, ((0, 0), (1, 1)), constant_values=True)
    without = np.maximum.accumulate((through - ~is_positive) * steps[:, :-1], 1)
    return [without, np.minimum.accumulate(np.where(steps[:, 1:], through, through.size)[:, ::-1], 1)[:, ::-1]]
