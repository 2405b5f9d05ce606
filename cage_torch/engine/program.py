"""The GPU kernel: Triton compiles `bfgs.minimise` over `tiles`, and each of its programs solves one problem."""

from types import FunctionType

import triton
import triton.language as tl
from triton.language import tensor

from cage_torch.engine import bfgs, tiles


def _over_tiles() -> triton.JITFunction:
    """The same code, among names that Triton can use: its own primitives and types, and marked constants."""
    names = vars(bfgs) | {"v": tiles, "tl": tl, "Tensor": tensor, "Loss": tensor}
    names |= {name: tl.constexpr(value) for name, value in names.items() if isinstance(value, int | float)}
    return triton.jit(FunctionType(bfgs.minimise.__code__, names))


minimise = _over_tiles()
# The check that follows sees only the gradient, so only the gradient may stop the kernel.
ITERATIONS, NO_RELAXATION = tl.constexpr(bfgs.MAX_ITERATIONS), tl.constexpr(1.0)


# Or Triton would compile again for a size of one, and for a multiple of sixteen.
@triton.jit(do_not_specialize=["loss", "features", "samples", "row_length", "scratch_each"])
def solve_each(
    table,
    columns,
    labels,
    weights,
    subsets,
    owner,
    centre,
    inverse_scale,
    penalty,
    diagonal,
    error_weights,
    coef,
    scratch,
    loss,
    features,
    samples,
    row_length,
    scratch_each,
    FEATURES: tl.constexpr,
    SAMPLES: tl.constexpr,
):
    """Move each row of `coef` to its optimum. FEATURES and SAMPLES are the padded lengths of vectors."""
    problem = tl.program_id(0).to(tl.int64)
    of_set, of_subset, of_coef = tl.load(owner + problem) * samples, problem * features, problem * (features + 1)
    room = scratch + problem * scratch_each
    matrix = tiles.Matrix(
        table=table,
        starts=_padded(subsets + of_subset, features, FEATURES).to(tl.int32) * row_length,
        columns=columns + of_set,
        centre=_padded(centre + of_subset, features, FEATURES),
        inverse_scale=_padded(inverse_scale + of_subset, features, FEATURES).to(tl.float32),
        features=features,
        samples=samples,
        by_sample=room,
        history=room + SAMPLES,
    )
    by_sample = _padded(labels + of_set, samples, SAMPLES)
    answer, _ = minimise(
        loss,
        matrix,
        by_sample,
        _padded(weights + of_set, samples, SAMPLES),
        _padded(penalty + of_coef, features + 1, FEATURES),
        _padded(diagonal + of_coef, features + 1, FEATURES),
        _padded(error_weights + of_coef, features + 1, FEATURES),
        _padded(coef + of_coef, features + 1, FEATURES),
        tiles.filled(by_sample, tl.load(coef + of_coef + features)),
        ITERATIONS,
        NO_RELAXATION,
    )
    places = tl.arange(0, FEATURES)
    tl.debug_barrier()
    tl.store(coef + of_coef + places, answer, mask=places <= features)


@triton.jit
def _padded(start: tensor, length: tensor, PADDED: tl.constexpr) -> tensor:
    places = tl.arange(0, PADDED)
    return tl.load(start + places, mask=places < length, other=0)
