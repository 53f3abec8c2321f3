import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from fastclust import config_context
from fastclust._execution import progress as progress_module
from fastclust._validation.chunked import as_chunked_array
from fastclust._validation.labels import as_partition
from fastclust.metrics import (
    calinski_harabasz_score,
    davies_bouldin_score,
    inertia_score,
    scatter_traces,
)
from fastclust.metrics._unsupervised.scatter import compute_scatter
from tests.reference import traces as reference

pytestmark = pytest.mark.filterwarnings("error")

LINE, HALVES = np.array([[0.0], [1], [4], [5]]), [0, 0, 1, 1]
SCORES = [scatter_traces, inertia_score, calinski_harabasz_score, davies_bouldin_score]
every_score = pytest.mark.parametrize("score", SCORES)


def append_zero_columns(X):
    """With so many zero columns, the rows are never made dense."""
    X = sparse.csr_array(X)
    X.resize(X.shape[0], 100_000)
    return X


dense_and_sparse = pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, append_zero_columns]
)


def make_data(n=200, d=11, k=5, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n) % k
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(k, d))[labels], labels


def measure_peak_bytes(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_published_value():
    X, _ = make_blobs(500, 2, centers=4, random_state=1)
    kmeans = KMeans(3, n_init=10, random_state=0).fit(X)
    assert_allclose(calinski_harabasz_score(X, kmeans.labels_), 1809.991966958033, rtol=1e-13)
    assert_allclose(inertia_score(X, kmeans.labels_), kmeans.inertia_, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_ragged_size(dtype):
    for size in range(1, 36):
        X, labels = make_data(120 + size, d=size, k=size + 1, seed=size)
        X = X.astype(dtype)
        assert scatter_traces(np.asfortranarray(X), labels) == scatter_traces(X, labels)
        assert_allclose(scatter_traces(X, labels), reference.traces(X, labels), rtol=1e-13)
        expected = reference.davies_bouldin(X, labels)
        assert_allclose(davies_bouldin_score(X, labels), expected, rtol=1e-12)


@pytest.mark.parametrize("score", SCORES[2:])
@pytest.mark.parametrize("shape", [(500, 2, 4), (60_000, 20, 7), (600, 3, 300), (20, 70_000, 3)])
def test_agrees_with_sklearn(score, shape):
    X, labels = make_data(*shape)
    result = score(X, labels)
    assert type(result) is float
    assert_allclose(result, getattr(sklearn.metrics, score.__name__)(X, labels), rtol=1e-10)


@dense_and_sparse
@pytest.mark.parametrize(
    "X", [LINE + 1e8, LINE + 1.7e9, LINE * 1e-9, LINE * 1e160, LINE * 1e-160, LINE * 2.0**-1070,
          (LINE - 2.5) * 7e307, LINE.astype(np.float32) * np.float32(2**70),
          np.hstack([LINE * 1e-170, np.full((4, 1), 1e10)])],
)  # fmt: skip
def test_extreme_offsets_and_scales(X, form):
    assert_allclose(calinski_harabasz_score(form(X), HALVES), 32, rtol=1e-14)
    assert_allclose(davies_bouldin_score(form(X), HALVES), 0.25, rtol=1e-14)


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_rescaled_traces_keep_their_units(scale):
    assert_allclose(scatter_traces(LINE * scale, HALVES), np.array([16, 1]) * scale**2)


def test_long_float32_sums():
    X = np.tile(np.float32([[1000, 1000], [1002, 1002]]), (200_000, 1))
    labels = np.arange(400_000) // 200_000
    X[labels == 1] += 4
    assert_allclose(davies_bouldin_score(X, labels), 0.5, rtol=1e-11)
    assert calinski_harabasz_score(pd.DataFrame(X), labels) == 1_599_992


@dense_and_sparse
@pytest.mark.parametrize("n_samples", [200, 50_000])
def test_outlying_first_row_does_not_reduce_precision(form, n_samples):
    X, labels = make_data(n_samples, k=2)
    X[0], weights = 1e7, np.r_[1e-20, np.ones(n_samples - 1)]
    result = scatter_traces(form(X), labels, sample_weight=weights)
    assert_allclose(result, reference.traces(X, labels, weights), rtol=1e-8)


@dense_and_sparse
def test_degenerate_labelings_warn_and_have_limits(form):
    def scatter(X):
        return compute_scatter(as_chunked_array(X), as_partition(HALVES, 4))

    tight, concentric = form([[0.1], [0.1], [5.3], [5.3]]), form([[-1.0], [1], [-2], [2]])
    with pytest.warns(RuntimeWarning, match="Calinski-Harabasz score is undefined"):
        assert calinski_harabasz_score(tight, HALVES) == 1
    with pytest.warns(RuntimeWarning, match="same centroid"):
        assert davies_bouldin_score(concentric, HALVES) == 0
    assert davies_bouldin_score(tight, HALVES) == 0
    assert (
        scatter(tight).compute_calinski_harabasz()
        == scatter(concentric).compute_davies_bouldin()
        == np.inf
    )
    for constant in (form(np.ones((4, 2))), form(np.zeros((4, 2)))):
        assert scatter(constant).compute_calinski_harabasz() == 0
        assert scatter(constant).compute_davies_bouldin() == np.inf


@dense_and_sparse
def test_only_coincident_pair_is_skipped(form):
    X, labels = np.array([[-1.0], [1], [-2], [2], [7], [9]]), [0, 0, 1, 1, 2, 2]
    with pytest.warns(RuntimeWarning, match="same centroid"):
        result = davies_bouldin_score(form(X), labels)
    assert_allclose(result, sklearn.metrics.davies_bouldin_score(X, labels))


@every_score
@pytest.mark.parametrize("seed", range(3))
def test_invariances(score, seed):
    X, labels = make_data(seed=seed)
    X = np.round(X * 64) / 64  # So that the shift is exact.
    rng, expected = np.random.default_rng(seed), score(X, labels)
    order, power = rng.permutation(len(X)), 2 * (score in SCORES[:2])
    assert_allclose(score(X, rng.permutation(list("abcde"))[labels]), expected, rtol=1e-13)
    assert_allclose(score(X[order], labels[order]), expected, rtol=1e-13)
    assert_allclose(score(X + 1e12, labels), expected, rtol=1e-13)
    assert_allclose(score(X * 3e5, labels), np.multiply(expected, 3e5**power), rtol=1e-13)


@every_score
@dense_and_sparse
def test_weights_repeat_rows_and_noise_drops_them(score, form):
    X, labels = make_data()
    weights = np.random.default_rng(0).integers(0, 4, len(X)) * (labels != 2)
    repeated = score(X.repeat(weights, axis=0), labels.repeat(weights))
    assert_allclose(score(form(X), labels, sample_weight=weights), repeated, rtol=1e-13)
    included = labels != 0
    assert_allclose(
        score(form(X), labels - 1, noise_label=-1), score(X[included], labels[included])
    )


def test_fractional_weights():
    X, labels = make_data()
    weights = np.random.default_rng(0).random(len(X))
    assert_allclose(
        davies_bouldin_score(X, labels, sample_weight=weights),
        reference.davies_bouldin(X, labels, weights),
    )
    between, within = reference.traces(X, labels, weights * 3)
    expected = between / within * (np.maximum(weights * 3, 1).sum() - 5) / 4
    assert_allclose(calinski_harabasz_score(X, labels, sample_weight=weights * 3), expected)


@every_score
@pytest.mark.parametrize("shape", [(60, 8, 25), (3000, 400, 6)])
def test_sparse_agrees_with_dense(score, shape):
    X, labels = make_data(*shape)
    X[np.abs(X) < 2], X[3] = 0, 0
    for form in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array, append_zero_columns):
        assert_allclose(score(form(X), labels), score(X, labels), rtol=1e-12)


def test_sparse_input_and_its_centroids_stay_sparse():
    X = sparse.random_array((4000, 10**6), density=5e-6, format="csr", rng=0) + sparse.eye_array(
        4000, 10**6
    )
    assert (
        measure_peak_bytes(lambda: davies_bouldin_score(X, np.arange(4000) // 4, n_jobs=2)) < 20e6
    )


@every_score
def test_forms_and_threads_give_identical_results(score):
    X, labels = make_data(70_000, 19)
    X = np.round(X * 4)
    before, expected = X.copy(), score(X, labels, n_jobs=1)
    forms = [X.astype(dtype) for dtype in ("f2", "f4", ">f8", "i1", "i8")]
    forms += [np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], pd.DataFrame(X)]
    for form in (X, *forms, pl.DataFrame(X)):
        assert score(form, labels, n_jobs=3) == expected
    assert np.array_equal(X, before)


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "F"), ("i2", "C")])
def test_memmap_is_read_in_chunks(dtype, order, tmp_path):
    X, labels = make_data(20_000, 150)
    np.save(tmp_path / "X.npy", X := np.asarray(X * 9, dtype, order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert davies_bouldin_score(mapped, labels) == davies_bouldin_score(X, labels)
    assert measure_peak_bytes(lambda: davies_bouldin_score(mapped, labels, n_jobs=2)) < 3e6


@pytest.mark.parametrize("form", [np.asarray, append_zero_columns])
def test_long_calls_show_progress(form, monkeypatch, capsys):
    monkeypatch.setattr(progress_module, "DELAY_SECONDS", 0)
    X, labels = make_data(200_000, k=1000)
    with config_context(progress=True):
        davies_bouldin_score(form(X), labels, n_jobs=1)
    shown = capsys.readouterr().err
    assert "Cluster sums" in shown and "Davies-Bouldin" in shown


def test_many_clusters_need_little_memory():
    X, labels = make_data(20_000, 16, 10_000)
    assert measure_peak_bytes(lambda: davies_bouldin_score(X, labels)) < 3 * X.nbytes
    X, labels = make_data(100_000, 8, 10_000)
    assert scatter_traces(X, labels, n_jobs=1) == scatter_traces(X, labels, n_jobs=4)
    assert_allclose(sum(scatter_traces(X, labels)), X.var(axis=0).sum() * len(X))


@every_score
@dense_and_sparse
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("index", [(0, 0), (199, 10), (50, 3)])
def test_non_finite_data_raises(score, form, value, message, index):
    X, labels = make_data()
    X[index], labels[50] = value, 9
    with pytest.raises(ValueError, match=f"Input X contains {message}"):
        score(form(X), labels)


@every_score
def test_bad_input(score):
    with pytest.raises(ValueError, match="Expected 2D array"):
        score(np.arange(4.0), HALVES)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        score(LINE, [0, 1, 1])
    with pytest.raises(ValueError, match=r"No rows are left|Number of labels is 0"):
        score(LINE, [-1] * 4, noise_label=-1)
    with pytest.raises(ValueError, match="n_jobs"):
        score(LINE, HALVES, n_jobs=0)


def test_traces_allow_any_number_of_clusters():
    assert scatter_traces(LINE, [0, 0, 0, 0]) == (0, 17)
    assert scatter_traces(LINE, [0, 1, 2, 3]) == (17, 0)


def test_clean_input_imports_no_sklearn():
    script = """
import sys, numpy as np, fastclust.metrics as m
X, y = np.arange(12.0).reshape(6, 2), np.arange(6) // 2
m.calinski_harabasz_score(X, y), m.davies_bouldin_score(X, y)
assert not {"sklearn", "scipy.sparse"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
