"""From out-of-fold scores to probabilities, by a posterior over how far the scores can be trusted."""

import numpy as np
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.outcomes.family import Calibration

SLOPES = np.geomspace(0.05, 20, 28)  # under a standard log-normal prior
NOISE = (0, 0.25, 1)  # the share of patients whose class the genes say nothing about; each is as likely
# The final score averages every fold's model, so it is less noisy than the out-of-fold scores, and bears more slope.
STEADIER = 1.1


def sharpened(scores: Tensor, slopes: Tensor, log_prior: Tensor) -> Tensor:
    """log softmax(log_prior + slope·score): from [..., members, samples] to [..., slopes, samples, classes]."""
    scores = torch.nn.functional.pad(scores, (0, 0, len(log_prior) - scores.shape[-2], 0))
    return (scores.unsqueeze(-3) * slopes.view(-1, 1, 1) + log_prior.unsqueeze(1)).log_softmax(-2).mT


def calibrate(scores: Tensor, labels: np.ndarray, log_shares: np.ndarray, compute: Compute) -> Calibration:
    """`scores` is out-of-fold [models, members, samples], with one member a class or one in all."""
    classes = len(log_shares)
    counts, log_prior = np.bincount(labels, minlength=classes), compute.tensor(log_shares)
    slopes, truth, noise = compute.tensor(SLOPES), compute.tensor(labels), compute.tensor(NOISE).view(-1, 1, 1)
    slope_prior = (-slopes.log().square() / 2).log_softmax(0)

    # A score is zero halfway between its class and the class that comes closest to it.
    means = scores @ compute.tensor((labels[:, None] == np.arange(classes)) / counts.clip(1))
    own = compute.tensor(np.eye(classes, dtype=bool)[-scores.shape[1] :])
    midpoints = ((means * own).sum(2) + means.masked_fill(own, -torch.inf).amax(2)) / 2
    scores = scores - midpoints.unsqueeze(2)

    def log_posterior(centred: Tensor) -> Tensor:
        """[..., noise, slopes], up to a constant."""
        log_proba = sharpened(centred, slopes, log_prior)
        likely = log_proba.gather(-1, truth.view(-1, 1).expand(*log_proba.shape[:-1], 1)).squeeze(-1).exp()
        mixed = (1 - noise) * likely.unsqueeze(-3) + noise * log_prior[truth].exp()
        return mixed.log().sum(-1) + slope_prior

    mixture = log_posterior(scores).flatten(1).logsumexp(1).softmax(0)
    posterior = log_posterior(torch.tensordot(mixture, scores, 1)).flatten().softmax(0).view(len(NOISE), -1)
    by_slope = (posterior * (1 - noise[:, 0])).sum(0)
    weights = torch.cat([(1 - by_slope.sum()).clamp(min=0)[None], by_slope])
    final_slopes = torch.nn.functional.pad(STEADIER * slopes, (1, 0))  # The first gives the class shares.
    link = {"link": "softmax", "slopes": final_slopes, "weights": weights, "log_prior": log_prior}
    return Calibration(mixture, mixture @ midpoints, mixture, link)
