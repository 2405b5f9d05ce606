"""From out-of-fold scores to probabilities, by a posterior over how far the scores can be trusted."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.grouping import padded
from cage_torch.outcomes.family import Calibration, Link

SLOPES = np.geomspace(0.05, 20, 28)  # under a standard log-normal prior
NOISE = (0, 0.25, 1)  # the share of patients whose class the genes say nothing about; each is as likely
# The final score averages every fold's model, so it is less noisy than the out-of-fold scores, and bears more slope.
STEADIER = 1.1


def sharpened(scores: Tensor, slopes: Tensor, log_prior: Tensor) -> Tensor:
    """log softmax(log_prior + slope·score): from [..., members, samples] to [..., slopes, samples, classes]."""
    scores = torch.nn.functional.pad(scores, (0, 0, log_prior.shape[-1] - scores.shape[-2], 0))
    return (scores.unsqueeze(-3) * slopes[..., None, None] + log_prior[..., None, :, None]).log_softmax(-2).mT


def calibrate(scores: Tensor, labels: Sequence[np.ndarray], log_shares: np.ndarray, compute: Compute) -> Calibration:
    """`scores` is out-of-fold [sets, models, members, samples], with one member a class or one in all."""
    sets, _, members, samples = scores.shape
    classes, (filled, is_real) = log_shares.shape[1], padded(labels)
    truth, real, log_prior = compute.tensor(filled), compute.tensor(is_real), compute.tensor(log_shares)
    slopes, noise = compute.tensor(SLOPES), compute.tensor(NOISE).view(-1, 1, 1)
    slope_prior = (-slopes.log().square() / 2).log_softmax(0)

    # A score is zero halfway between its class and the class that comes closest to it.
    in_class = (filled[..., None] == np.arange(classes)) & is_real[..., None]
    means = scores @ compute.tensor(in_class / in_class.sum(1, keepdims=True).clip(1)).unsqueeze(1)
    own = compute.tensor(np.eye(classes, dtype=bool)[-members:])
    midpoints = ((means * own).sum(3) + means.masked_fill(own, -torch.inf).amax(3)) / 2
    scores = scores - midpoints.unsqueeze(3)

    def log_posterior(centred: Tensor) -> Tensor:
        """From [sets, models, members, samples] to [sets, models, noise × slopes], up to a constant."""

        def work(part: slice) -> Tensor:
            log_proba = sharpened(centred[part], slopes, log_prior[part, None])
            of_truth = truth[part, None, None, :, None].expand(*log_proba.shape[:-1], 1)
            likely = log_proba.gather(-1, of_truth).squeeze(-1).exp()
            by_chance = log_prior[part].gather(1, truth[part]).exp().view(-1, 1, 1, 1, samples)
            mixed = (1 - noise) * likely.unsqueeze(-3) + noise * by_chance
            return (mixed.log_().masked_fill_(~real[part].view(by_chance.shape), 0).sum(-1) + slope_prior).flatten(2)

        return torch.cat(
            compute.in_chunks(work, sets, 8 * len(SLOPES) * (3 * classes + 8) * centred.shape[1] * samples)
        )

    mixture = log_posterior(scores).logsumexp(2).softmax(1)
    mixed_scores = (mixture[:, :, None, None] * scores).sum(1, keepdim=True)
    posterior = log_posterior(mixed_scores).softmax(2).view(sets, len(NOISE), -1)
    by_slope = (posterior * (1 - noise[:, 0])).sum(1)
    weights = torch.cat([(1 - by_slope.sum(1, keepdim=True)).clamp(min=0), by_slope], 1)
    final_slopes = torch.nn.functional.pad(STEADIER * slopes, (1, 0))  # The first gives the class shares.
    link = Link("softmax", {"slopes": final_slopes.expand(sets, -1), "weights": weights, "log_prior": log_prior})
    return Calibration(mixture, (mixture.unsqueeze(2) * midpoints).sum(1), mixture, link)
