"""Compiling for the CPU with Numba. Importing this fails where that cannot be done."""

import warnings
from collections.abc import Callable
from functools import cache
from pickle import UnpicklingError
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy import ndarray

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise ImportError("NUMBA_DISABLE_JIT is set.")

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
OPTIONS: Any = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
# Only compiled code calls these, so they need no wrappers, which take long to compile.
INNER = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
CACHE_LINE, PREFETCHED_BYTES = 64, 2048
helper = register_jitable(**INNER)


@helper
def prefetch(values: ndarray) -> None:
    """Ask for the start of a row that is soon to be read. The processor follows a long row by itself."""
    for offset in range(0, min(values.nbytes, PREFETCHED_BYTES), CACHE_LINE):
        _prefetch_line(values.ctypes.data + offset)  # type: ignore[call-arg]


@intrinsic
def _prefetch_line(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        whole, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, whole, whole, whole])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), whole(0), whole(3), whole(1)])

    return numba.void(numba.int64), generate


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
        except SystemError as error:  # Ctrl-C looks like this, if it comes while Numba hands arrays back.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise cause if isinstance(cause, KeyboardInterrupt) else error from None

    return call


@cache
def _warn_once() -> None:
    warnings.warn(
        "Numba's cache is unwritable or damaged, so each run compiles the solver again. "
        "Set NUMBA_CACHE_DIR to a new, writable folder.",
        stacklevel=1,
    )
