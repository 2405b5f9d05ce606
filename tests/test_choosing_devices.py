"""GPUs that PyTorch lists but cannot use, as its source says that they behave, and its precision settings."""

import threading

import pytest
import torch

from cage_torch import InputError, device
from cage_torch.device import Compute, full_precision

CPU = torch.device("cpu")


@pytest.fixture
def one_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (2**33, 2**34))
    monkeypatch.setattr(device, "_try_kernels", lambda device: None)
    forget_trials()
    yield monkeypatch
    forget_trials()


def forget_trials():
    device.gpu_trouble.cache_clear()
    device._first_usable_gpu.cache_clear()


def no_kernel_image(device):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging...")


@pytest.mark.parametrize(
    ("owner", "name", "stand_in", "reason"),
    [
        (device, "_try_kernels", no_kernel_image, "no kernel image"),
        (torch.cuda, "is_available", lambda: False, "driver is too old"),
        (torch.cuda, "mem_get_info", lambda index: (2**24, 2**34), "only 16 MB free"),
    ],
    ids=["old card", "old driver", "full"],
)
def test_an_unusable_gpu_gives_way_to_the_cpu(owner, name, stand_in, reason, one_gpu):
    one_gpu.setattr(owner, name, stand_in)
    with pytest.warns(UserWarning, match=f"Using the CPU.*{reason}"):
        assert Compute.choose("auto").device == CPU
    with pytest.raises(InputError, match=reason):
        Compute.choose("cuda")


def test_a_usable_gpu_is_taken(one_gpu):
    assert Compute.choose("auto") == Compute(torch.device("cuda:0"), 2**31)


@pytest.fixture
def tf32():
    torch.backends.cuda.matmul.fp32_precision, torch.backends.fp32_precision = "none", "tf32"
    yield
    torch.backends.fp32_precision = "none"


def test_an_inherited_precision_stays_inherited(tf32):
    with full_precision(CPU):
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
    torch.backends.fp32_precision = "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "ieee"


def test_a_thread_that_leaves_first_does_not_lower_anothers_precision(tf32):
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with full_precision(CPU):
            entered.set()
            may_leave.wait()

    thread = threading.Thread(target=other)
    thread.start()
    entered.wait()
    with full_precision(CPU):
        may_leave.set()
        thread.join()
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
