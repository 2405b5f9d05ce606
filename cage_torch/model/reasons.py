"""Why a patient got a prediction: the log-odds, as the average patient's plus a pull from each gene and covariate."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.errors import InputError
from cage_torch.learners.linear import LinearPredictor
from cage_torch.naming import option

if TYPE_CHECKING:
    from cage_torch.model.model import Model

NODES = 24


def give_reasons(
    model: "Model", expression: Tensor, covariates: np.ndarray | None, predicted: np.ndarray, count: int
) -> pd.DataFrame:
    """A row for each of untransformed [samples, genes], in which `baseline` and all the pulls sum to `score`.

    The score is the log-odds of the last of two classes, or else of the called class against the next most probable.
    Where there are no classes, it is the risk score or the predicted value.
    """
    if model.predictor.link == "vote":
        raise InputError(f"{option('reasons')} splits up log-odds, and this model does not work by them.")
    used, predictor = model.predictor.compact()
    names = np.array([*model.genes[used.numpy()], *model.covariates], object)
    sides = _sides(model, predicted)
    # Each covariate's columns pull together.
    widths = [len(categories or [0]) for categories in model.covariates.values()]
    term_of_column = torch.from_numpy(np.repeat(np.arange(len(used), len(names)), widths))

    def work(part: slice) -> tuple[np.ndarray, np.ndarray]:
        moves = _gene_moves(predictor, model.transform(expression[part])[:, used].double())
        terms = predictor.genes
        if predictor.covariate_coef is not None:
            assert covariates is not None and predictor.covariate_fill is not None
            deviations = (torch.tensor(covariates[part]) - predictor.covariate_fill).nan_to_num(0)
            moves = torch.cat([moves, predictor.covariate_coef * deviations.unsqueeze(1)], 2)
            terms = torch.cat([terms, term_of_column.expand(len(terms), -1)], 1)
        rates = _rates(predictor, moves.sum(2), torch.from_numpy(sides[part]))
        by_term = moves.new_zeros(len(moves), len(names))
        pulls = by_term.index_add_(1, terms.flatten(), (moves * rates.unsqueeze(2)).flatten(1)).numpy()
        top = np.argsort(-np.abs(pulls), axis=1, kind="stable")[:, :count]
        return top, np.take_along_axis(pulls, top, 1)

    each = 8 * (4 * predictor.genes.numel() + 2 * len(model.genes) + 300 * NODES * predicted.shape[1])
    top, pulls = map(np.concatenate, zip(*Compute.choose("cpu").in_chunks(work, len(sides), each), strict=True))
    average = model.outcome.restate(predictor.from_scores(_average_scores(predictor).unsqueeze(1)).numpy())[0]
    score, baseline = (predicted * sides).sum(1), sides @ average

    columns: dict[str, np.ndarray] = {"score": score}
    if len(model.classes) > 2:
        columns["against"] = np.array(model.classes, object)[sides.argmin(1)]
    columns["baseline"] = baseline
    for place in range(top.shape[1]):
        columns |= {f"reason_{place + 1}": names[top[:, place]], f"pull_{place + 1}": pulls[:, place]}
    return pd.DataFrame(columns | {"pull_of_the_rest": (score - baseline - pulls.sum(1)).round(12)})


def _sides(model: "Model", predicted: np.ndarray) -> np.ndarray:
    """[samples, classes]: 1 for the class that the score speaks for, and −1 for the one that it is set against."""
    if not model.classes:
        return np.tile(np.eye(predicted.shape[1])[0], (len(predicted), 1))
    if len(model.classes) == 2:
        return np.tile([-1.0, 1.0], (len(predicted), 1))
    called = model.outcome.tabulate(predicted)["prediction"].to_numpy()[:, None] == np.array(model.classes, object)
    return called - np.eye(len(model.classes))[np.where(called, -np.inf, predicted).argmax(1)]


def _gene_moves(predictor: LinearPredictor, values: Tensor) -> Tensor:
    """[samples, members, size]: what each gene adds to each member's score, beyond the average patient's."""
    deviations = (values[:, predictor.genes] - predictor.fill).nan_to_num_(0)
    if predictor.winsor_limit is not None:
        deviations.clamp_(-predictor.winsor_limit, predictor.winsor_limit)
    return deviations * predictor.coef


def _average_scores(predictor: LinearPredictor) -> Tensor:
    scores = predictor.intercept + (predictor.coef * predictor.fill).sum(1)
    if predictor.covariate_coef is None or predictor.covariate_fill is None:
        return scores
    return scores + predictor.covariate_coef @ predictor.covariate_fill


def _rates(predictor: LinearPredictor, moves: Tensor, sides: Tensor) -> Tensor:
    """[samples, members]: log-odds for a unit of each member's score, on the way from the average patient.

    It is constant for one formula. For a mixture, the mean slope along that line makes the pulls add up.
    """
    nodes, weights = map(torch.from_numpy, np.polynomial.legendre.leggauss(NODES))
    start = _average_scores(predictor).view(-1, 1, 1)
    with torch.enable_grad():
        scores = (start + moves.mT.unsqueeze(2) * (nodes + 1) / 2).requires_grad_()
        log_proba = predictor.from_scores(scores.flatten(1)).unflatten(0, (len(moves), NODES))
        (slopes,) = torch.autograd.grad((log_proba * sides.unsqueeze(1)).sum(), scores)
    return (slopes @ weights / 2).mT
