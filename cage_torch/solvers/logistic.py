"""The engine: solve a batch of logistic regressions, chunk by chunk."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.device import Compute, full_precision
from cage_torch.solvers import bfgs, newton
from cage_torch.solvers.design import Design, Designs, Problems
from cage_torch.solvers.newton import Status

# The error allowed in the norm of the standardised coefficients. It keeps probabilities within 1e-3.
TOLERANCE = 7e-4
# The ridge, on standardised features, at which a problem with no finite optimum is reported.
SEPARATED_RIDGE = 1e-3


class Fits(NamedTuple):
    """Solutions in float64, on the scale of the table."""

    coef: Tensor  # [problems, features]
    intercept: Tensor  # [problems]
    centre: Tensor  # [problems, features], the training means, which stand in for missing values
    status: Tensor  # [problems], of `Status`


def solve(problems: Problems, compute: Compute, *, exact: bool = False) -> Fits:
    """Solve every problem: by BFGS in float32 where that can be certified, else by Newton in float64."""
    count, features = problems.subsets.shape
    blank = problems.table.new_empty(count, features, dtype=torch.float64)
    unsolved = problems.owner.new_full((count,), Status.OUT_OF_ITERATIONS, dtype=torch.int8)
    fits = Fits(blank, blank.new_empty(count), torch.empty_like(blank), unsolved)

    def run(solver: Callable[[Design], tuple[Tensor, Tensor]], dtype: torch.dtype, among: Tensor) -> None:
        if len(among) == 0:
            return
        designs = Designs(problems, dtype)

        def work(part: slice) -> None:
            chosen = part if len(among) == count else among[part]
            design = designs(chosen)
            coef, fits.status[chosen] = solver(design)
            raw = coef[:, :-1].double() * design.inverse_scale
            fits.coef[chosen], fits.centre[chosen] = raw, design.centre.double()
            fits.intercept[chosen] = coef[:, -1] - (raw * design.centre).sum(1)

        compute.in_chunks(work, len(among), problems.bytes_each(dtype))

    with full_precision(compute.device), torch.inference_mode():
        if not exact:
            penalised = (problems.penalty > 0).expand(count, features).all(1)
            run(_quickly, torch.float32, penalised.nonzero().squeeze(1))
        run(newton.solve, torch.float64, (fits.status != Status.CONVERGED).nonzero().squeeze(1))
        run(_with_ridge, torch.float64, (fits.status == Status.SEPARATED).nonzero().squeeze(1))
    return fits


def _quickly(design: Design) -> tuple[Tensor, Tensor]:
    coef, solved = bfgs.solve(design, TOLERANCE)
    return coef, torch.where(solved, Status.CONVERGED, Status.OUT_OF_ITERATIONS).to(torch.int8)


def with_separated_ridge(design: Design) -> Design:
    """Give unpenalised features the stated ridge, and the intercept too where one class is absent."""
    penalty = torch.where(design.penalty > 0, design.penalty, SEPARATED_RIDGE)
    prevalence = design.null_model()[0].squeeze(1)
    penalty[:, -1] *= (prevalence <= 0) | (prevalence >= 1)
    return design._replace(penalty=penalty)


def _with_ridge(design: Design) -> tuple[Tensor, Tensor]:
    """Refit separated problems at one fixed ridge, so that no stopping rule shapes the answer."""
    coef, status = newton.solve(with_separated_ridge(design))
    return coef, status.clamp(min=Status.SEPARATED)
