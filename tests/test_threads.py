import threading
import warnings
from concurrent.futures import CancelledError

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from cage_torch import evaluate
from cage_torch.device import Compute
from cage_torch.engine import jit
from cage_torch.threads import in_threads, meanwhile


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def settings():
    """PyTorch's threads here and in a new thread, and those of BLAS."""
    found = [torch.get_num_threads()]
    (other := threading.Thread(target=lambda: found.append(torch.get_num_threads()))).start()
    other.join()
    return found, [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def test_workers_share_the_threads_and_give_them_back_even_after_a_failure(four_threads):
    before = settings()
    assert list(in_threads(lambda n: (n, torch.get_num_threads()), range(5), 2)) == [(n, 2) for n in range(5)]
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda n: 1 / n, [2, 1, 0, 3], 2))
    assert settings() == before
    with pytest.raises(KeyError), meanwhile(abs, range(-3, 0)) as results:
        assert list(results) == [3, 2, 1]
        raise KeyError
    assert settings() == before


def test_workers_stop_between_chunks_once_the_caller_is_interrupted(four_threads):
    started, ended = threading.Event(), []

    def chunk(part):
        started.set()
        threading.Event().wait(0.01)

    def work(item):
        try:
            Compute.choose("cpu").in_chunks(chunk, 3000, 2**40)
        except CancelledError:
            ended.append(item)

    with pytest.raises(KeyboardInterrupt), meanwhile(work, ["long"]):
        started.wait()
        raise KeyboardInterrupt
    assert ended == ["long"]
    assert Compute.choose("cpu").in_chunks(lambda part: part.start, 2, 2**40) == [0, 1]


def test_an_interrupt_that_numba_has_wrapped_is_still_one(monkeypatch):
    def interrupted():
        inner = SystemError()
        inner.__cause__ = KeyboardInterrupt()
        raise SystemError from inner

    monkeypatch.setattr(jit.numba, "njit", lambda **options: lambda function: function)
    with pytest.raises(KeyboardInterrupt):
        jit.entry_point(interrupted)()


def test_a_study_never_silences_a_whole_kind_of_warning(planted, monkeypatch):
    """Filters belong to the process, so studies in several threads would leave one behind."""
    evaluate(*planted, repeats=1)  # Importing a library may add filters.
    silenced, add = [], warnings.simplefilter
    monkeypatch.setattr(
        warnings, "simplefilter", lambda *given, **named: (silenced.append(given), add(*given, **named))
    )
    evaluate(*planted, repeats=1)
    assert not [each for each in silenced if RuntimeWarning in each]


def test_a_study_is_the_same_on_one_core_and_on_several(planted, four_threads):
    several = evaluate(*planted, repeats=2, permutations=0).predictions
    torch.set_num_threads(1)
    one = evaluate(*planted, repeats=2, permutations=0).predictions
    assert list(one["sample"]) == list(several["sample"])
    np.testing.assert_allclose(one["probability_case"], several["probability_case"], atol=1e-5)
