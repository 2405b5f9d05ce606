"""A stand-in for a GPU, to catch on any machine what would fail or stall on a real one.

Its tensors claim another device and compute on the CPU. As on CUDA, mixing them with CPU tensors is
an error, NumPy cannot read them, and each time that the host waits for a value is counted.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from cage_torch.device import Compute
from cage_torch.engine import bfgs, fused
from cage_torch.engine.design import Design

DEVICE = torch.device("lazy")
aten = torch.ops.aten
WAITS = {
    aten._local_scalar_dense,
    aten.nonzero,
    aten._unique2,
    aten.masked_select,
    aten.equal,
    aten._linalg_eigh,
}


class OnDevice(torch.Tensor):
    held: torch.Tensor
    __torch_function__: Any = torch._C._disabled_torch_function_impl

    def __new__(cls, held: torch.Tensor) -> Any:
        layout: Any = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        with torch.inference_mode(False):
            tensor = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *arguments: Any, **options: Any) -> Any:
        raise RuntimeError("a device tensor outlived the computation")

    def tolist(self) -> Any:
        return self.cpu().tolist()


class PretendGpu(TorchDispatchMode):
    compute = Compute(DEVICE, 20 * 2**30)  # as on an H100

    def __init__(self) -> None:
        super().__init__()
        self.calls, self.waits = 0, Counter[str]()

    @contextmanager
    def with_kernel(self) -> Iterator[None]:
        """Count each launch of the solver's kernel as the one call that it is. PyTorch stands in for its arithmetic."""
        arguments, launched = fused.arguments, []

        def note(design: Design, begun: bfgs.Start) -> dict[str, Any]:
            launched.append(design)
            return arguments(design, begun)

        def launch(count: int, given: dict[str, Any]) -> None:
            design, calls, waits = launched.pop(), self.calls, self.waits.copy()
            scores = given["coef"][:, -1:].expand_as(design.labels).clone()
            vectors = [design.labels, design.weights, *(given[name] for name in bfgs.Start._fields), scores]
            rows = [each.unsqueeze(1) for each in vectors]
            run = partial(bfgs.minimise, iterations=bfgs.MAX_ITERATIONS, relaxation=1.0)
            run(design.problems.loss, design.matrix, *rows)
            del vars(design)["matrix"]  # The check gathers its own.
            self.calls, self.waits = calls + 1, waits

        with patch.multiple(fused, arguments=note, _launch=launch, _runs_on=lambda device: device.type == DEVICE.type):
            yield

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        here = any(isinstance(each, OnDevice) for each in tensors)
        target = here if kwargs.get("device") is None else kwargs["device"].type == DEVICE.type
        if not here and not target:
            return function(*args, **kwargs)
        # In inference mode, operators such as `item` arrive whole, and would hide the waits inside them.
        if function._can_decompose():
            with self:
                return function._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        copying = function.overloadpacket in (aten.copy_, aten._to_copy)
        if not copying and any(not isinstance(each, OnDevice) and each.ndim for each in tensors):
            raise RuntimeError(f"{function} mixes tensors of the device and of the CPU")
        self.calls += not function.is_view
        if function.overloadpacket in WAITS or not target or (copying and here and not isinstance(args[0], OnDevice)):
            self.waits[function.overloadpacket.__name__] += 1
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        plain_args, plain_kwargs = tree_map_only(OnDevice, lambda each: each.held, (args, kwargs))
        result = function(*plain_args, **plain_kwargs)
        if not target:
            return result
        if torch.Tag.inplace_view in function.tags:
            return return_and_correct_aliasing(function, args, kwargs, OnDevice(result))
        owners = {id(each.held): each for each in tensors if isinstance(each, OnDevice)}
        written = function._schema.is_mutable
        return tree_map_only(
            torch.Tensor, lambda each: owners.get(id(each), each) if written else OnDevice(each), result
        )
