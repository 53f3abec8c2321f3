import os
import time

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclust import config_context, evaluate, pairwise_distances, silhouette_samples
from fastclust.metrics._silhouette import dask_groups as groups
from tests.metrics.cluster_shapes import DATA_SETS
from tests.samples import make_blob_data

X, LABELS = make_blob_data(700, 4, 40)
X[3] = 0
LABELS = np.where(LABELS < 25, LABELS // 15, LABELS)  # Two large clusters and many small.
HEIGHTS = (100, 0, 7, 393, 0, 200)
EXTRAS = {"sample_weight": np.arange(700) % 4, "noise_label": 30}


@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "cosine", "sqeuclidean", "mahalanobis", "precomputed"]
)
@pytest.mark.parametrize("options", [{}, EXTRAS])
def test_dask_arrays(metric, options, on_cluster):
    data = pairwise_distances(X) if metric == "precomputed" else X * 1e160 ** (metric[:2] == "sq")
    chunks = da.from_array(data, (HEIGHTS, data.shape[1] // 2))
    expected = silhouette_samples(data, LABELS, metric=metric, **options)
    labels = da.from_array(LABELS, 300)
    assert_allclose(
        silhouette_samples(chunks, labels, metric=metric, **options), expected, atol=1e-12
    )


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_data_in_memory_goes_to_the_client(convert, client):
    from distributed import get_task_stream

    with config_context(client=client), get_task_stream(client) as stream:
        actual = silhouette_samples(convert(X), LABELS, **EXTRAS)
    assert_allclose(actual, silhouette_samples(X, LABELS, **EXTRAS), atol=1e-12)
    assert len({task["worker"] for task in stream.data}) == 2


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "seuclidean", "mahalanobis"])
@pytest.mark.parametrize("value", [1e200, 1e308])
def test_extreme_rows_and_weights(metric, value, on_cluster):
    data, labels = X[:60].copy(), np.arange(60) % 3
    data[5] = value
    weights = np.where(labels == 0, 1e-18, 1e307)
    weights[0] = 1
    options = {"metric": metric, "sample_weight": weights}
    result = silhouette_samples(da.from_array(data, 25), labels, **options)
    assert_allclose(result, silhouette_samples(data, labels, **options), atol=1e-9)


def test_rows_in_memory_survive_a_worker_that_holds_the_only_replica(client, tmp_path):
    marker, client_pid = tmp_path / "killed", os.getpid()

    def drop_replicas_and_exit(x, y):
        if os.getpid() != client_pid and not marker.exists():
            from distributed import get_client

            marker.touch()
            get_client().amm.run_once()
            time.sleep(0.3)
            os._exit(1)
        return abs(x - y).sum()

    with config_context(client=client):
        result = silhouette_samples(X[:150], LABELS[:150], metric=drop_replicas_and_exit)
    client.wait_for_workers(2, timeout=60)
    assert marker.exists()
    assert_allclose(result, silhouette_samples(X[:150], LABELS[:150], metric="l1"), atol=1e-12)


def test_evaluate(on_cluster):
    table, local = (evaluate(Z, [LABELS, LABELS % 2]) for Z in (da.from_array(X, (HEIGHTS, 4)), X))
    for name in local:
        assert_allclose(table[name], local[name])


@pytest.mark.parametrize(
    ("metric", "value", "message"),
    [
        ("correlation", 0, "Row 3 of X"),
        ("cosine", np.nan, "NaN"),
        ("euclidean", np.inf, "infinity"),
    ],
)
def test_bad_rows(metric, value, message, on_cluster):
    with pytest.raises(ValueError, match=message):
        silhouette_samples(da.from_array(np.where(X == 0, value, X), 99), LABELS, metric=metric)


@pytest.mark.parametrize("chunked", [False, True])
def test_recovers_from_killed_worker(chunked, client, tmp_path):
    marker, client_pid = tmp_path / "killed", os.getpid()

    def exit_once(x, y):
        if x[0] == X[40, 0] and os.getpid() != client_pid and not marker.exists():
            marker.touch()
            os._exit(1)
        return abs(x - y).sum()

    data = da.from_array(X[:150], 40) if chunked else X[:150]
    with config_context(client=client):
        first = silhouette_samples(data, LABELS[:150], metric=exit_once)
        client.wait_for_workers(2, timeout=60)
        assert_array_equal(first, silhouette_samples(data, LABELS[:150], metric=exit_once))
    assert marker.exists()
    assert_allclose(first, silhouette_samples(X[:150], LABELS[:150], metric="l1"), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("make_data", DATA_SETS)
def test_pruned_groups_equal_local_values(make_data, dtype):
    rng = np.random.default_rng(0)
    data, labels = make_data(rng, 9)
    data, weights = data.astype(dtype), rng.integers(4, size=len(data)) / 2
    options = {"sample_weight": weights, "noise_label": 3}
    actual = silhouette_samples(da.from_array(data, ((500, 0, 1, 699), 9)), labels, **options)
    expected = silhouette_samples(data, labels, **options)
    assert_allclose(actual, expected, atol=1e-13 if dtype is np.float64 else 2e-6, rtol=0)


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "mahalanobis"])
def test_separated_groups_have_no_task(monkeypatch, metric):
    labels, pair_counts = np.arange(1200) % 12, []
    data = np.random.default_rng(0).normal(size=(1200, 2)) + 20 * labels[:, None] * [1, 0]
    data[:, 1] += 20 * (labels % 3)
    sum_between = groups._sum_candidates_between_groups

    def count_pair(*arguments):
        pair_counts.append(1)
        return sum_between(*arguments)

    monkeypatch.setattr(groups, "_sum_candidates_between_groups", count_pair)
    with dask.config.set(scheduler="synchronous"):
        actual = silhouette_samples(da.from_array(data, 500), labels, metric=metric)
    assert 0 < len(pair_counts) < 30  # Of 66.
    assert_allclose(actual, silhouette_samples(data, labels, metric=metric), atol=1e-13)
