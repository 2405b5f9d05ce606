"""Compiling for the CPU with Numba. Importing this fails where that cannot be done."""

import warnings
from collections.abc import Callable
from functools import cache
from pickle import UnpicklingError
from typing import Any

import numba
from numba.extending import register_jitable

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise ImportError("NUMBA_DISABLE_JIT is set.")

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
OPTIONS: Any = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
# Only compiled code calls these, so they need no wrappers, which take long to compile.
INNER = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper = register_jitable(**INNER)


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled on first use: from Numba's cache on disk if that can be used, and else for this process."""

    @cache
    def compiled(*, stored: bool) -> Callable[..., Any]:
        if not stored:
            _warn_once()
        return numba.njit(nogil=True, cache=stored, **OPTIONS)(function)

    def call(*arguments: Any) -> Any:
        try:
            return compiled(stored=True)(*arguments)
        except (OSError, EOFError, UnpicklingError, RuntimeError):  # These come before the function starts.
            return compiled(stored=False)(*arguments)

    return call


@cache
def _warn_once() -> None:
    warnings.warn(
        "Numba's cache is unwritable or damaged, so each run compiles the solver again. "
        "Set NUMBA_CACHE_DIR to a new, writable folder.",
        stacklevel=1,
    )
