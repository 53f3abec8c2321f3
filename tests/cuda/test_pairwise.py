"""Distance matrices and nearest rows on CUDA, against SciPy and the CPU path."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from fastclust import metrics, pairwise_distances, pairwise_distances_argmin_min
from fastclust._execution import cuda as execution
from tests.cuda.devices import METRICS, ON_GPU, SCALE, call_on_cuda, requires_gpu, to_host

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("error")]
TOLERANCES = {np.float32: 1e-6, np.float64: 1e-13}


def make_rows(n_rows, n_features=3, dtype=np.float64):
    return np.random.default_rng(n_rows).normal(size=(n_rows * SCALE, n_features)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", METRICS)
def test_matrix_and_argmin_match_scipy(metric, dtype, to_device):
    X, Y = make_rows(35, 5, dtype), make_rows(41, 5, dtype)
    expected = cdist(X, Y, metric.replace("manhattan", "cityblock"))
    matrix = to_host(pairwise_distances(to_device(X), to_device(Y), metric))
    assert matrix.dtype == pairwise_distances(X, Y, metric).dtype
    np.testing.assert_allclose(matrix, expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
    indices, minima = call_on_cuda(pairwise_distances_argmin_min, X, Y, metric=metric)
    np.testing.assert_array_equal(indices, expected.argmin(axis=1))
    assert minima.dtype == pairwise_distances_argmin_min(X, Y, metric=metric)[1].dtype
    np.testing.assert_allclose(minima, expected.min(axis=1), rtol=0, atol=TOLERANCES[dtype])


def test_close_rows_far_from_the_origin_keep_their_digits():
    X = (make_rows(20, 13) + 1e4).astype(np.float32)
    matrix = call_on_cuda(pairwise_distances, X)
    np.testing.assert_allclose(matrix, cdist(X, X), rtol=1e-6)
    np.testing.assert_array_equal(matrix, matrix.T)


@pytest.mark.parametrize("min_blocks", [1, 1024])
def test_argmin_returns_the_first_of_equally_near_rows(min_blocks, to_device, monkeypatch):
    monkeypatch.setattr("fastclust._distances.cuda_reductions._MIN_ARGMIN_BLOCKS", min_blocks)
    X, Y = make_rows(9, 2).round(), make_rows(100, 2).round()
    indices, minima = pairwise_distances_argmin_min(to_device(Y), X, axis=0)
    np.testing.assert_array_equal(to_host(indices), cdist(X, Y).argmin(axis=1))
    np.testing.assert_array_equal(to_host(minima), cdist(X, Y).min(axis=1))


def test_batches_give_the_same_bits(to_device, monkeypatch):
    X = make_rows(67, 1)
    matrix = call_on_cuda(pairwise_distances, X, X[:5])
    monkeypatch.setattr(execution, "MAX_SCRATCH_BYTES", 1)
    np.testing.assert_array_equal(call_on_cuda(pairwise_distances, X, X[:5]), matrix)
    np.testing.assert_array_equal(to_host(pairwise_distances(to_device(X), X[:5])), matrix)
    indices = call_on_cuda(metrics.pairwise_distances_argmin, X, X[:5])
    np.testing.assert_array_equal(indices, matrix.argmin(axis=1))


def test_chunks_of_cosine_distances_with_zero_rows(to_device):
    X = make_rows(21)
    X[[2, -1]] = 0
    X[3] *= 1e300
    X[4] *= 1e-300
    options = {"metric": "cosine", "working_memory": 8 * len(X) * 15 / 2**20}
    blocks = list(map(to_host, metrics.pairwise_distances_chunked(to_device(X), **options)))
    assert len(blocks[0]) == 15
    expected = metrics.cosine_distances(X)
    np.testing.assert_allclose(np.vstack(blocks), expected, rtol=0, atol=1e-15)
    np.testing.assert_allclose(call_on_cuda(metrics.cosine_distances, X), expected, atol=1e-15)


@pytest.mark.parametrize("dtype", [np.bool_, np.int32, np.float16, np.float32])
def test_any_dtype_and_memory_order(dtype, to_device):
    X = (make_rows(7, 4) * 3).round().astype(dtype)
    result, expected = to_host(pairwise_distances(X=to_device(X.T.copy()).T)), pairwise_distances(X)
    assert result.dtype == expected.dtype
    np.testing.assert_allclose(result, expected, rtol=3e-7)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_values(scale, to_device):
    X = make_rows(6)
    np.testing.assert_allclose(call_on_cuda(pairwise_distances, X * scale), cdist(X, X) * scale)
    X[0] *= scale
    np.testing.assert_allclose(to_host(pairwise_distances(to_device(X))), pairwise_distances(X))


@pytest.mark.parametrize("metric", ["chebyshev", "correlation", "mahalanobis", "jensenshannon"])
def test_other_metrics_return_the_type_of_the_input(metric, to_device):
    X = abs(make_rows(8))
    if metric == "jensenshannon":
        metric = lambda x, y: abs(x - y).min()  # noqa: E731
    expected = pairwise_distances(X, metric=metric)
    np.testing.assert_array_equal(
        to_host(pairwise_distances(to_device(X), metric=metric)), expected
    )
    result = call_on_cuda(pairwise_distances, X, metric=metric)
    np.testing.assert_allclose(result, expected, rtol=1e-13, atol=1e-15)


def test_sparse_input_runs_on_the_cpu(to_device):
    X = make_rows(8)
    np.testing.assert_allclose(
        call_on_cuda(pairwise_distances, csr_array(X), X), cdist(X, X), atol=1e-14
    )
    result = to_host(pairwise_distances(to_device(X), csr_array(X)))
    np.testing.assert_allclose(result, cdist(X, X), atol=1e-14)


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([[1, np.nan]], [[1, 2]], "Input X contains NaN"),
        ([[1, 2]], [[np.inf, 2]], "Input Y contains infinity"),
        ([[1, 2]], [[1, 2, 3]], "Incompatible dimension"),
        ([1, 2], [[1, 2]], "Expected 2D array"),
        ([[1j]], [[1]], "Complex data"),
        (np.empty((0, 2)), [[1, 2]], "0 sample"),
    ],
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_invalid_device_input_has_the_errors_of_the_cpu(X, Y, message, metric, to_device):
    with pytest.raises(ValueError, match=message):
        pairwise_distances(to_device(np.array(X)), to_device(np.array(Y)), metric)


def test_a_matrix_too_large_for_the_gpu_is_refused_with_its_size(to_device, monkeypatch):
    n_rows, size = (1_000_000, "7,450.58") if ON_GPU else (3000, "0.07")
    with pytest.raises(MemoryError, match=f"{n_rows:,} by {n_rows:,} .* needs {size} GiB.* free"):
        pairwise_distances(to_device(np.ones((n_rows, 1))))


@requires_gpu
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_features", [1, 16, 25, 515])
def test_large_inputs_match_the_cpu(n_features, dtype, to_device):
    X, Y = make_rows(301, n_features, dtype), make_rows(2001, n_features, dtype)
    matrix = to_host(pairwise_distances(to_device(X), to_device(Y)))
    np.testing.assert_allclose(matrix, pairwise_distances(X, Y), rtol=4 * TOLERANCES[dtype])
    indices, minima = map(to_host, pairwise_distances_argmin_min(to_device(X), to_device(Y)))
    np.testing.assert_array_equal(matrix[np.arange(len(X)), indices], matrix.min(axis=1))
    np.testing.assert_allclose(minima, matrix.min(axis=1), rtol=TOLERANCES[dtype])


@requires_gpu
def test_torch_autograd_bfloat16_and_side_streams():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        X = torch.ones(4096, 4096, device="cuda", requires_grad=True)
        X = (X @ X @ X)[:500, :8] * torch.rand(500, 8, device="cuda") / 4096**2
        for rows in X, X.bfloat16():
            result = pairwise_distances(rows)
            expected = torch.cdist(
                rows.double(), rows.double(), compute_mode="donot_use_mm_for_euclid_dist"
            )
            torch.testing.assert_close(result.double(), expected, rtol=1e-6, atol=0)
