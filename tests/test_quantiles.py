import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cage_torch.model.landmarks import main_axes
from cage_torch.quantiles import low_medians, quantiles


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.sampled_from([0, 0.3, 0.9]))
def test_quantiles_leave_missing_values_out_as_pytorch_does(seed, width, gaps):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((6, width)) < gaps, np.nan, rng.normal(size=(6, width)))
    expected = torch.tensor(values)
    np.testing.assert_allclose(quantiles(values, 0.5, 0.75), expected.nanquantile(expected.new_tensor([0.5, 0.75]), 1))
    np.testing.assert_array_equal(low_medians(values), expected.nanmedian(1).values)


@pytest.mark.parametrize("samples", [5, 120])
def test_main_axes_are_the_singular_vectors_that_stand_out(samples, rng):
    values = rng.normal(size=(samples, 400)) + rng.normal(size=(samples, 3)) * [1, 0.7, 0.5] @ rng.normal(size=(3, 400))
    expected = np.linalg.svd(values - values.mean(1, keepdims=True)).Vh[2::-1]
    np.testing.assert_allclose(np.abs((main_axes(values) * expected).sum(1)), 1, atol=1e-4)
