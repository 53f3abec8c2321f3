import numba
import numpy as np
import pytest

from fastclust.kernels.simd.memory import load_clipped, store_clipped, zeros
from fastclust.kernels.simd.panels import get_lane_count
from fastclust.kernels.simd.vector_math import exp2, log2, power

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@numba.njit
def evaluate(x, exponent):
    result = np.empty((3, len(x)), x.dtype)
    for i in range(0, len(x), get_lane_count(x)):
        tile = load_clipped(x, i, zeros(x, 1))
        store_clipped(result, (0, i), log2(tile))
        store_clipped(result, (1, i), exp2(tile))
        store_clipped(result, (2, i), power(tile, exponent))
    return result


def compute_ulp_error(result, exact):
    return np.max(np.abs(result - exact) / np.spacing(np.abs(exact).astype(result.dtype)))


def test_log2_and_exp2_over_the_whole_range(dtype):
    reach, rng = np.finfo(dtype).maxexp - 2, np.random.default_rng(0)
    powers = np.append(rng.uniform(-reach, reach, 20_000), rng.normal(size=20_000)).astype(dtype)
    exact = np.exp2(powers.astype(np.longdouble))
    assert compute_ulp_error(evaluate(powers, 1.0)[1], exact) <= 2
    x = exact.astype(dtype)
    assert compute_ulp_error(evaluate(x, 1.0)[0], np.log2(x.astype(np.longdouble))) <= 5


@pytest.mark.parametrize("exponent", [0.3, 1.7, 3.0])
def test_power(dtype, exponent):
    x = np.random.default_rng(0).uniform(0.1, 2, 20_000).astype(dtype)
    assert compute_ulp_error(evaluate(x, exponent)[2], x.astype(np.longdouble) ** exponent) <= 16


def test_exact_and_extreme_values(dtype):
    assert evaluate(np.array([1, 2, 0.25], dtype), 1.0)[0].tolist() == [0, 1, -2]
    x = np.array([0, 3, -1e30, 1e30, -np.inf, np.inf], dtype)
    assert evaluate(x, 1.0)[1].tolist() == [1, 8, 0, np.inf, 0, np.inf]
    assert evaluate(np.array([0, 1, 0.5], dtype), 1e4)[2].tolist() == [0, 1, 0]
