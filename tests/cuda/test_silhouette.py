"""The silhouette on CUDA, against the CPU path and SciPy's distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples as sklearn_silhouette_samples

import fastclust
from fastclust import silhouette_samples
from fastclust._distances import samples
from fastclust._execution import cuda as execution
from fastclust.metrics._silhouette.cuda import sums as cuda_sums
from fastclust.metrics._silhouette.pruning import sums as pruned_sums
from tests.cuda.devices import METRICS, SCALE, call_on_cuda, make_clusters, requires_gpu, to_host

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("error")]
TOLERANCES = {np.float32: 5e-7, np.float64: 1e-13}


@pytest.fixture(autouse=True)
def keep_small_inputs_in_float32(monkeypatch):
    monkeypatch.setattr(samples, "_MAX_WIDENED_TERMS", 0)


@pytest.fixture
def entry_counts(monkeypatch):
    """The number of (row, cluster) sums in each task list."""
    counts, run_tasks = [], pruned_sums.run_tasks

    def count_entries(task_list, backend):
        counts.append(len(task_list.sources))
        return run_tasks(task_list, backend)

    monkeypatch.setattr(pruned_sums, "run_tasks", count_entries)
    return counts


def compute_reference(X, labels, metric="euclidean"):
    X = X.astype(np.float64)
    distances = cdist(X, X, metric.replace("manhattan", "cityblock"))
    np.fill_diagonal(distances, 0)
    return sklearn_silhouette_samples(distances, labels, metric="precomputed")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", METRICS)
def test_values_match_the_reference(metric, dtype):
    X, labels = make_clusters(dtype=dtype)
    result = call_on_cuda(silhouette_samples, X, labels, metric=metric)
    assert result.dtype == silhouette_samples(X, labels, metric=metric).dtype
    expected = compute_reference(X, labels, metric)
    np.testing.assert_allclose(result, expected, rtol=0, atol=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dot_products_keep_the_digits_of_offset_and_duplicate_rows(dtype):
    X, labels = make_clusters((70, 8), n_features=9)
    X[labels == 1] = X[labels == 1][0]
    X[0] = X[-1]
    X = (X + 1000).astype(dtype)
    result = call_on_cuda(silhouette_samples, X, labels)
    np.testing.assert_allclose(result, compute_reference(X, labels), rtol=0, atol=TOLERANCES[dtype])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_separated_clusters_are_pruned(metric, entry_counts):
    X, labels = make_clusters((9,) * 6, separation=100)
    result = call_on_cuda(silhouette_samples, X, labels, metric=metric)
    assert sum(entry_counts) < 2.5 * len(X)
    np.testing.assert_allclose(result, compute_reference(X, labels, metric), rtol=0, atol=1e-13)


def test_quadratic_bounds_of_host_input_prune_more(entry_counts, monkeypatch):
    X, labels = make_clusters((14,) * 5, n_features=6, separation=0.7)
    call_on_cuda(silhouette_samples, X, labels)
    plan_pruning = cuda_sums.plan_pruning
    monkeypatch.setattr(cuda_sums, "MIN_FORM_ROWS_PER_FEATURE", 0)
    monkeypatch.setattr(
        cuda_sums, "plan_pruning", lambda *a: plan_pruning(*a)._replace(form_clusters=np.arange(5))
    )
    result = call_on_cuda(silhouette_samples, X, labels)
    assert entry_counts[1] < entry_counts[0]
    np.testing.assert_allclose(result, compute_reference(X, labels), rtol=0, atol=1e-13)


@pytest.mark.parametrize("metric", METRICS)
def test_device_input_with_weights_and_noise(metric, to_device):
    X, labels = make_clusters((30, 2, 9, 6))
    weights = np.random.default_rng(1).choice([0, 0.25, 1, 3], len(X))
    # One row holds nearly all the weight of its cluster, which takes a second pass.
    weights[labels == 1] = 1e-9
    weights[np.argmax(labels == 1)] = 1
    X[:2] = 0
    options = {"metric": metric, "noise_label": 3}
    expected = silhouette_samples(X, labels, sample_weight=weights, **options)
    device_X = to_device(X)
    result = silhouette_samples(
        device_X, to_device(labels), sample_weight=to_device(weights), **options
    )
    assert type(result) is type(device_X)
    np.testing.assert_allclose(to_host(result), expected, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(to_host(device_X), X)


@pytest.mark.parametrize("metric", METRICS)
def test_device_input_is_not_copied_to_the_host(metric, to_device, monkeypatch):
    X, labels = make_clusters((20, 15), dtype=np.float32)
    device_X, sizes = to_device(X), []
    method = "get" if hasattr(device_X, "get") else "numpy"
    if SCALE > 1 and method == "get":
        pytest.skip("cupy.ndarray cannot be patched")
    copy = getattr(type(device_X), method)
    monkeypatch.setattr(
        type(device_X), method, lambda self, **kw: sizes.append(len(self)) or copy(self, **kw)
    )
    options = {"metric": metric, "sample_size": 30, "random_state": 0}
    score = fastclust.silhouette_score(device_X, labels, **options)
    assert score == pytest.approx(fastclust.silhouette_score(X, labels, **options), abs=5e-7)
    assert sizes == [2]  # One member of each cluster.


@pytest.mark.parametrize(
    ("dtype", "scale", "metric"),
    [
        (np.float32, 1e30, "euclidean"),
        (np.float64, 1e-250, "euclidean"),
        (np.float64, 1e200, "manhattan"),
        (np.float64, 1e-200, "manhattan"),
    ],
)
def test_extreme_scales(dtype, scale, metric, to_device):
    X, labels = make_clusters((9, 7, 8))
    expected, X = compute_reference(X, labels, metric), (X * scale).astype(dtype)
    on_host = call_on_cuda(silhouette_samples, X, labels, metric=metric)
    on_device = to_host(silhouette_samples(to_device(X), labels, metric=metric))
    np.testing.assert_allclose([on_host, on_device], [expected] * 2, rtol=0, atol=TOLERANCES[dtype])


def test_results_do_not_depend_on_the_launch_sizes(monkeypatch):
    X, labels = make_clusters((40, 25), n_features=9, dtype=np.float32)
    monkeypatch.setattr(cuda_sums, "MAX_BLOCK_TERMS", 1)  # Several tasks for each sum.
    first = call_on_cuda(silhouette_samples, X, labels)
    monkeypatch.setattr(execution, "MAX_SCRATCH_BYTES", 1)
    np.testing.assert_array_equal(call_on_cuda(silhouette_samples, X, labels, n_jobs=1), first)
    np.testing.assert_allclose(first, compute_reference(X, labels), rtol=0, atol=5e-7)


def test_evaluate_accepts_device_arrays(to_device):
    X, labels = make_clusters((12, 9, 7))
    labelings, scores = np.stack([labels, labels % 2]), ["silhouette", "dunn", "inertia", "rand"]
    expected = fastclust.evaluate(X, labelings, labels_true=labels, scores=scores)
    result = fastclust.evaluate(
        to_device(X), to_device(labelings), labels_true=to_device(labels), scores=scores
    )
    for name in scores:
        np.testing.assert_allclose(result[name], expected[name], rtol=1e-12)


def test_select_k_scores_device_input_on_the_gpu(to_device, monkeypatch):
    X, _ = make_clusters((12, 9, 7))
    expected = fastclust.select_k(X, n_clusters=[2, 3], random_state=0)
    calls, create_backend = [], cuda_sums._create_backend
    monkeypatch.setattr(
        cuda_sums, "_create_backend", lambda *a: calls.append(a) or create_backend(*a)
    )
    result = fastclust.select_k(to_device(X), n_clusters=[2, 3], random_state=0)
    assert len(calls) == 2
    np.testing.assert_allclose(result.scores["silhouette"], expected.scores["silhouette"])


@requires_gpu
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("n_features", "n_clusters", "separation"),
    [(1, 3, 3), (2, 300, 30), (17, 7, 0), (32, 20, 5), (389, 4, 0.2)],
)
def test_large_inputs_match_the_cpu(n_features, n_clusters, separation, metric, dtype):
    sizes = np.random.default_rng(0).integers(1, 6000 // n_clusters, n_clusters)
    X, labels = make_clusters(sizes, n_features, dtype, separation)
    result = call_on_cuda(silhouette_samples, X, labels, metric=metric)
    expected = silhouette_samples(X.astype(np.float64), labels, metric=metric)
    np.testing.assert_allclose(result, expected, rtol=0, atol=2 * TOLERANCES[dtype])
    np.testing.assert_array_equal(
        call_on_cuda(silhouette_samples, X, labels, metric=metric), result
    )


@requires_gpu
def test_estimate_matches_the_cpu(to_device):
    X, labels = make_clusters((3000, 2000, 500), n_features=8)
    result = fastclust.silhouette_estimate(to_device(X), labels, random_state=0)
    assert result.low < result.high
    np.testing.assert_allclose(result, fastclust.silhouette_estimate(X, labels, random_state=0))
