"""Training loss and Akaike's criterion of solved logistic problems."""

from collections.abc import Callable

import torch
from torch import Tensor

from cage_torch.device import Compute
from cage_torch.engine.algebra import combine, solve_positive
from cage_torch.engine.design import Design, Designs, Problems, Status
from cage_torch.engine.solver import Fits, with_separated_ridge


def aic(problems: Problems, fits: Fits, compute: Compute) -> Tensor:
    """Deviance + 2·tr[(H + Λ)⁻¹H], which with no penalty counts the independent coefficients."""

    def criterion(design: Design, logits: Tensor, part: slice) -> Tensor:
        curvature = logits.sigmoid() * (-logits).sigmoid() * design.weights
        hessian = (design.matrix * curvature.unsqueeze(1)) @ design.matrix.mT
        separated = fits.status[part, None] == Status.SEPARATED
        penalty = torch.where(separated, with_separated_ridge(design).penalty, design.penalty)
        # The small addition counts duplicate genes once.
        penalty = penalty + 1e-9 * hessian.diagonal(dim1=1, dim2=2) + 1e-300
        freedom = solve_positive(hessian + torch.diag_embed(penalty), hessian).diagonal(dim1=1, dim2=2).sum(1)
        return 2 * (_loss(design, logits) + freedom)

    return _measure(criterion, problems, fits, compute)


def training_loss(problems: Problems, fits: Fits, compute: Compute) -> Tensor:
    """Each problem's summed log-loss, or infinity if all its features are constant."""

    def loss(design: Design, logits: Tensor, part: slice) -> Tensor:
        return torch.where(design.inverse_scale.any(1), _loss(design, logits), torch.inf)

    return _measure(loss, problems, fits, compute)


def _loss(design: Design, logits: Tensor) -> Tensor:
    losses = -torch.nn.functional.logsigmoid(logits * (2 * design.labels - 1))
    return (losses * design.weights).sum(1)


def _measure(
    measure: Callable[[Design, Tensor, slice], Tensor], problems: Problems, fits: Fits, compute: Compute
) -> Tensor:
    designs = Designs(problems, torch.float64, compute)

    def work(part: slice) -> Tensor:
        design = designs(part)
        return measure(design, combine(fits.standardised(part, design), design.matrix), part)

    return torch.cat(compute.in_chunks(work, len(fits.coef), problems.bytes_each(torch.float64)))
