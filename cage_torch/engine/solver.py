"""The engine: solve a batch of regressions, chunk by chunk."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from cage_torch.device import Compute, full_precision
from cage_torch.engine import bfgs, fused, newton
from cage_torch.engine.algebra import dot
from cage_torch.engine.design import Design, Designs, Measure, Problems, Status, measure
from cage_torch.engine.losses import Logistic

# The ridge, on standardised features, at which a problem with no finite optimum is reported.
SEPARATED_RIDGE = 1e-3
# Newton's method computes much on what it reads, so it gains more from fewer calls than from the cache.
NEWTON_CACHES = 3


class Fits(NamedTuple):
    """Solutions in float64, on the scale of the table."""

    coef: Tensor  # [problems, features]
    intercept: Tensor  # [problems]
    centre: Tensor  # [problems, features], the training means, which stand in for missing values
    status: Tensor  # [problems], of `Status`

    def standardised(self, chosen: slice | Tensor, design: Design) -> Tensor:
        """These problems' coefficients and intercept on the scale of their `design`."""
        coef = self.coef[chosen]
        level = self.intercept[chosen, None] + dot(coef, design.centre)
        return torch.cat([torch.where(design.inverse_scale > 0, coef / design.inverse_scale, 0), level], 1)


class _Solver(NamedTuple):
    solve: Callable[..., tuple[Tensor, Tensor]]  # gives standardised coefficients and a `Status`
    dtype: torch.dtype = torch.float64
    measure: Measure = measure
    bytes_each: int | None = None  # if it never holds a chunk's dense design


def solve(problems: Problems, compute: Compute, *, exact: bool = False, smaller: Fits | None = None) -> Fits:
    """Solve every problem: by BFGS in float32 where that can be certified, else by Newton in float64.

    `smaller` are the same problems' fits on only their first few features. Newton's method starts from them, and
    what those features separate needs no second proof.
    """
    count, features = problems.subsets.shape
    blank = problems.table.new_empty(count, features, dtype=torch.float64)
    unsolved = problems.owner.new_full((count,), Status.OUT_OF_ITERATIONS, dtype=torch.int8)
    fits = Fits(blank, blank.new_full((count,), torch.nan), torch.empty_like(blank), unsolved)
    if smaller is not None:
        fits.coef[:] = torch.nn.functional.pad(smaller.coef, (0, features - smaller.coef.shape[1]))
        fits.intercept[:] = smaller.intercept
        fits.status.masked_fill_(smaller.status == Status.SEPARATED, Status.SEPARATED)

    def run(solver: _Solver, among: Tensor, *, resume: bool = False) -> None:
        if len(among) == 0:
            return
        designs = Designs(problems, solver.dtype, compute, solver.measure)

        def work(part: slice) -> None:
            chosen = part if len(among) == count else among[part]
            design = designs(chosen)
            guess = [fits.standardised(chosen, design)] if resume else []
            coef, fits.status[chosen] = solver.solve(design, *guess)
            raw = coef[:, :-1].double().mul_(design.inverse_scale)
            fits.coef[chosen], fits.centre[chosen] = raw, design.centre.double()
            fits.intercept[chosen] = coef[:, -1] - raw.mul_(design.centre).sum(1)

        caches = NEWTON_CACHES if solver.dtype == torch.float64 else 1
        compute.in_chunks(work, len(among), solver.bytes_each or problems.bytes_each(solver.dtype), caches=caches)

    with full_precision(compute.device), torch.inference_mode():
        tried = False
        if not exact:
            penalised = (problems.penalty > 0).all(-1).expand(count)
            left = penalised.nonzero().squeeze(1)
            tried = len(left) > 0
            if tried and fused.covers(problems):
                run(_Solver(fused.solve, torch.float32, bytes_each=fused.bytes_each(problems)), left)
                left = (penalised & (fits.status != Status.CONVERGED)).nonzero().squeeze(1)
            if len(left):
                run(_quick_solver(problems), left)
        left = (fits.status == Status.OUT_OF_ITERATIONS).nonzero().squeeze(1)
        run(_Solver(newton.solve), left, resume=tried or smaller is not None)
        run(_Solver(_with_ridge), (fits.status == Status.SEPARATED).nonzero().squeeze(1), resume=True)
    return fits


def _quick_solver(problems: Problems) -> _Solver:
    """BFGS: compiled for the CPU, and in PyTorch for a GPU or where Numba is not to be had."""
    if problems.table.device.type == "cpu":
        with suppress(ImportError):
            from cage_torch.engine import compiled

            return _Solver(compiled.solve, torch.float32, compiled.measure, compiled.bytes_each(problems))
    return _Solver(bfgs.solve, torch.float32)


def with_separated_ridge(design: Design) -> Design:
    """Give unpenalised features the stated ridge, and the intercept too where one class is absent."""
    penalty = torch.where(design.penalty > 0, design.penalty, SEPARATED_RIDGE)
    if design.problems.loss.has_intercept:
        penalty[:, -1:] *= design.null_model()[0].isinf()
    return replace(design, penalty=penalty)


def _with_ridge(design: Design, guess: Tensor) -> tuple[Tensor, Tensor]:
    """Refit separated problems at one fixed ridge, so that no stopping rule shapes the answer."""
    coef, status = newton.solve(with_separated_ridge(design), guess, stretch=isinstance(design.problems.loss, Logistic))
    return coef, status.clamp(min=Status.SEPARATED)
