"""Runs the GPU kernel with no GPU: watched in Triton's interpreter, or compiled and read.

Triton chooses between the two as it is imported, so `test_fused` runs this file in fresh processes:
`kernel_harness.py interpret|compile FILE` replaces the cases in FILE with their results.
"""

import re
import subprocess
import sys
from tempfile import NamedTemporaryFile

import numpy as np
import torch

from cage_torch.device import Compute
from cage_torch.engine import bfgs, fused
from cage_torch.engine.design import Designs

CPU = Compute.choose("cpu")


def design_of(problems):
    return Designs(problems, torch.float32, CPU)(slice(None))


class Watch:
    """Fails on what one thread on a CPU would survive: a stray address, a missing barrier, or shared scratch."""

    def __init__(self):
        from triton.runtime.interpreter import interpreter_builder as builder

        load, store = builder.create_masked_load, builder.create_masked_store

        def watched_load(pointers, mask, other, *rest, **options):
            addresses = self.addresses(pointers, mask)
            assert not addresses & self.stored, "a load follows a store with no barrier between"
            self.loaded |= addresses
            return load(pointers, mask, other, *rest, **options)

        def watched_store(pointers, value, mask, *rest, **options):
            addresses = self.addresses(pointers, mask)
            assert not addresses & (self.loaded | self.stored), "a store follows an access with no barrier between"
            writers = {self.writers.setdefault(each, builder.grid_idx) for each in addresses}
            assert writers <= {builder.grid_idx}, "two programs store to one address"
            self.stored |= addresses
            return store(pointers, value, mask, *rest, **options)

        builder.create_masked_load, builder.create_masked_store = watched_load, watched_store
        builder.create_barrier = self.barrier

    def begin(self, tensors):
        self.spans = np.array([[each.data_ptr(), each.data_ptr() + each.nbytes] for each in tensors], np.uint64)
        self.writers = {}
        self.barrier()

    def barrier(self):
        self.loaded, self.stored = set(), set()

    def addresses(self, pointers, mask):
        used = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)][:, None]
        inside = (self.spans[:, 0] <= used) & (used < self.spans[:, 1])
        assert inside.all(0).any(), "an access leaves its tensor"
        return set(used.ravel().tolist())


def poisoned(tensor):
    """A copy with poison on both sides."""
    padded = tensor.new_full((tensor.numel() + 2048,), torch.nan if tensor.is_floating_point() else 2**30)
    return padded[1024:-1024].view(tensor.shape).copy_(tensor)


def interpret(cases):
    """Each case's standardised coefficients and statuses."""
    watch, launch = Watch(), fused._launch

    def watched_launch(count, given):
        tensors = {name: poisoned(each) for name, each in given.items() if torch.is_tensor(each)}
        tensors["scratch"].fill_(torch.nan)
        watch.begin(tensors.values())
        launch(count, given | tensors)
        given["coef"].copy_(tensors["coef"])

    fused._launch = watched_launch
    return {name: fused.solve(design_of(problems)) for name, problems in cases.items()}


def machine_code(problems, architecture):
    """The kernel for these problems, specialised as a launch would have it."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, make_backend
    from triton.runtime.jit import create_function_from_signature

    from cage_torch.engine.program import solve_each

    design, target = design_of(problems), GPUTarget("cuda", architecture, 32)
    given, backend = fused.arguments(design, bfgs.start(design)), make_backend(target)
    bound = create_function_from_signature(solve_each.signature, solve_each.params, backend)(**given)
    options, signature, constants, attributes = solve_each._pack_args(backend, given, *bound)
    return triton.compile(ASTSource(solve_each, signature, constants, attributes), target, vars(options))


def compile_all(cases):
    """Each case's registers a thread, bytes of spills and of shared memory, and whether it computes in float64."""
    from triton import knobs

    usage = {}
    for name, (problems, architecture) in cases.items():
        kernel = machine_code(problems, architecture)
        with NamedTemporaryFile(suffix=".cubin", buffering=0) as file:
            file.write(kernel.asm["cubin"])
            printed = subprocess.check_output([knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
        found = {key: int(value) for key, value in re.findall(r"(\w+):(\d+)", printed)}
        usage[name] = {
            "registers": found["REG"],
            "spills": found["STACK"] + found["LOCAL"],
            "shared": kernel.metadata.shared,
            "float64": ".f64" in kernel.asm["ptx"],
        }
    return usage


if __name__ == "__main__":
    task, path = sys.argv[1:]
    torch.save({"interpret": interpret, "compile": compile_all}[task](torch.load(path, weights_only=False)), path)
