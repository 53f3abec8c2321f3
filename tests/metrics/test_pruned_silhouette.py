"""The pruned Euclidean silhouette against sums over all pairs."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastclust
from fastclust._validation.arrays import as_readonly_array
from fastclust._validation.labels import as_partition
from fastclust._warmup import make_pruning_sample
from fastclust.metrics._silhouette import dispatch
from fastclust.metrics._silhouette.pruning import bounds, cost_model, sums, tasks
from tests.metrics.cluster_shapes import DATA_SETS, make_blobs, make_concentric, make_overlapping

TOLERANCES = {np.float64: 1e-13, np.float32: 2e-6}


def compute_mean_distances(X, labels, weights):
    """From each row to each cluster, in sorted label order."""
    members = (labels[:, None] == np.unique(labels)) * weights[:, None]
    return cdist(X, X) @ members / members.sum(axis=0), members.sum(axis=0)


def compute_expected(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    means, totals = compute_mean_distances(X, labels, weights)
    own = np.arange(len(X)), np.unique(labels, return_inverse=True)[1]
    others = totals[own[1]] - np.minimum(weights, 1)
    with np.errstate(invalid="ignore"):
        within = means[own] * totals[own[1]] / others
        means[own] = np.inf
        nearest = means.min(axis=1)
        return np.nan_to_num((nearest - within) / np.maximum(nearest, within))


@pytest.fixture
def task_lists(monkeypatch):
    """Force pruning with every stage of bounds, and record the task lists that it builds."""
    recorded = []

    def select_all_clusters(clusters, moment_bounds, variances, target_count):
        return np.flatnonzero(variances > np.finfo(clusters.X.dtype).tiny ** 0.75), 0.0

    def record_tasks(*arguments):
        recorded.append(tasks.build_tasks(*arguments))
        return recorded[-1]

    monkeypatch.setattr(cost_model, "estimate_symmetric_cost", lambda *_: 1e30)
    monkeypatch.setattr(cost_model, "_select_form_clusters", select_all_clusters)
    monkeypatch.setattr(sums, "build_tasks", record_tasks)
    return recorded


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_features", [2, 17, 200])
@pytest.mark.parametrize("make_data", DATA_SETS)
def test_pruned_values_equal_unpruned_values(task_lists, make_data, n_features, dtype):
    X, labels = make_data(np.random.default_rng(n_features), n_features)
    X = X.astype(dtype)
    actual = fastclust.silhouette_samples(X, labels)
    assert task_lists
    assert_allclose(actual, compute_expected(X, labels), atol=TOLERANCES[dtype], rtol=0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("make_data", DATA_SETS)
def test_weights_and_noise(task_lists, make_data, dtype):
    rng = np.random.default_rng(1)
    X, labels = make_data(rng, 9)
    X, weights = X.astype(dtype), np.exp(2 * rng.normal(size=len(X)))
    weights[100::50], labels[101::50] = 0, -1
    included = (weights > 0) & (labels >= 0)
    expected = np.full(len(X), np.nan)
    expected[included] = compute_expected(X[included], labels[included], weights[included])
    actual = fastclust.silhouette_samples(X, labels, sample_weight=weights, noise_label=-1)
    assert task_lists
    assert_allclose(actual, expected, atol=TOLERANCES[dtype], rtol=0)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float32, 2.0**40), (np.float32, 2.0**-25), (np.float64, 1e110), (np.float64, 1e-110)],
)
def test_fourth_powers_out_of_range_do_not_affect_pruning(task_lists, dtype, scale):
    X, labels = make_overlapping(np.random.default_rng(2), 200)
    X = ((X * 64).round() + 0.5).astype(dtype)
    expected = fastclust.silhouette_samples(X, labels)
    actual = fastclust.silhouette_samples(X * dtype(scale), labels)
    assert_allclose(actual, expected, atol=TOLERANCES[dtype], rtol=0)
    assert len(task_lists[1].sources) == pytest.approx(len(task_lists[0].sources), rel=0.01)


def test_each_stage_removes_candidates_but_never_the_nearest_cluster():
    X, labels = make_overlapping(np.random.default_rng(3), 200)
    X = as_readonly_array(X * np.geomspace(1, 1e-3, 200))
    plan = cost_model.plan_pruning(X, as_partition(labels, len(X)), len(X), 1)
    full = bounds.add_quadratic_bounds(plan.clusters, plan.bounds, np.arange(6), 1)
    stages = [plan.bounds, full._replace(factors=None, forms=None), full._replace(forms=None), full]
    means = compute_mean_distances(X, labels, np.ones(len(X)))[0]
    means[np.arange(len(X)), labels] = np.inf
    counts = []
    for stage in stages:
        (candidates,) = bounds.find_candidates(plan.clusters, stage, np.arange(len(X)), 1)
        is_candidate = np.zeros(means.shape, bool)
        sources = np.arange(6).repeat(np.diff(candidates.starts))
        is_candidate[plan.clusters.order[candidates.targets], sources] = True
        assert is_candidate[np.arange(len(X)), [labels, means.argmin(axis=1)]].all()
        counts.append(len(sources))
    assert (np.diff(counts) < 0).all()


def test_small_batches_give_the_same_values(task_lists, monkeypatch):
    X, labels = make_concentric(np.random.default_rng(4), 7)
    monkeypatch.setattr(bounds, "MAX_MASK_WORDS", 200)
    monkeypatch.setattr(bounds, "get_batch_capacity", lambda _: 700)
    monkeypatch.setattr(tasks, "MAX_BATCH_SUMS", 300)
    actual = fastclust.silhouette_samples(X, labels)
    assert len(task_lists) > 4
    assert_allclose(actual, compute_expected(X, labels), atol=1e-13, rtol=0)


def test_a_backend_needs_only_contiguous_tasks():
    X, labels = make_overlapping(np.random.default_rng(5), 7)
    partition = as_partition(labels, len(X))
    plan = cost_model.plan_pruning(as_readonly_array(X), partition, len(X), 1)
    rows = X[plan.clusters.order]

    def run(targets, table, offsets, out):
        assert (table[:, tasks.KIND] == tasks.CONTIGUOUS).all()
        for (_, left, right, top, bottom, _), offset in zip(table, offsets[:-1], strict=True):
            assert right - left <= 128
            block = cdist(rows[targets[left:right]], rows[top:bottom])
            out[offset : offset + right - left] = block.sum(axis=1)

    backend = tasks.TaskBackend(run, max_targets=128, max_sources=150, is_symmetric=False)
    actual = sums.sum_over_candidates(plan.clusters, plan.bounds, np.arange(len(X)), backend, 1)
    assert_allclose(actual, sums.compute_pruned_sums(plan, 1), rtol=1e-13)


@pytest.fixture
def plans(monkeypatch):
    """The plans that the cost model chooses to run."""
    recorded = []

    def record_plan(plan, n_jobs):
        recorded.append(plan)
        return sums.compute_pruned_sums(plan, n_jobs)

    monkeypatch.setattr(dispatch, "compute_pruned_sums", record_plan)
    return recorded


def test_large_clusters_give_the_same_bits_for_any_thread_count(plans):
    X, labels = make_blobs(np.random.default_rng(6), 24, spread=4, n_clusters=5, row_count=22_000)
    actual = fastclust.silhouette_samples(X, labels, n_jobs=1)
    assert len(plans[0].form_clusters) == 5
    assert_array_equal(fastclust.silhouette_samples(X, labels, n_jobs=5), actual)
    rows = np.arange(0, len(X), 100)
    totals = cdist(X[rows], X) @ (labels[:, None] == np.arange(5))
    own = np.arange(len(rows)), labels[rows]
    means = totals / (np.bincount(labels) - (labels[rows, None] == np.arange(5)))
    within, means[own] = means[own], np.inf
    expected = (means.min(axis=1) - within) / np.maximum(means.min(axis=1), within)
    assert_allclose(actual[rows], expected, atol=1e-13, rtol=0)


def test_cost_model_prunes_only_where_few_candidates_remain(plans):
    rng = np.random.default_rng(7)
    X, labels = make_blobs(rng, 16, n_clusters=20, row_count=6000)
    fastclust.silhouette_score(X, rng.permutation(labels))
    fastclust.silhouette_score(X[:500], labels[:500])
    fastclust.silhouette_score(X, labels, metric="chebyshev")
    fastclust.evaluate(X, [labels % 2, labels % 3, labels % 4], scores="silhouette")
    assert not plans
    for metric in "euclidean", "seuclidean", "mahalanobis", "minkowski":
        fastclust.silhouette_score(X, labels, metric=metric)
    fastclust.evaluate(X, [labels, labels.clip(1)], scores="silhouette")
    assert len(plans) == 6


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_warmup_sample_reaches_every_stage(plans, dtype):
    fastclust.silhouette_score(*make_pruning_sample(dtype))
    assert sums.complete_bounds(plans[0], 1).factors is not None


def test_memory_does_not_grow_with_the_cluster_count(task_lists, monkeypatch):
    rng = np.random.default_rng(8)
    X, labels = rng.normal(size=(6000, 8)), np.arange(6000) % 1000
    monkeypatch.setattr(bounds, "MIN_BATCH_CANDIDATES", 1)
    monkeypatch.setattr(bounds, "MAX_MASK_WORDS", 6000)
    monkeypatch.setattr(sums, "build_tasks", tasks.build_tasks)
    monkeypatch.setattr(cost_model, "_select_form_clusters", lambda *_: ([], 0.0))
    fastclust.silhouette_score(X[:1500], labels[:1500])
    tracemalloc.start()
    fastclust.silhouette_score(X, labels, n_jobs=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1000 * len(X)
