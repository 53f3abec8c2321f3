"""Kernels on every size around the edges of a tile. test_targets.py reruns these."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust.consensus import consensus_matrix
from fastclust.kernels.scores.silhouette import STRIP_WIDTH
from fastclust.kernels.simd.tile import ROW_BYTES, ROWS
from tests.reference import cmeans, consensus, traces
from tests.reference.distances import distances, dunn, silhouettes
from tests.samples import make_blob_data

LANES = ROW_BYTES // 4
SIZES = range(1, 2 * LANES + 2)
WIDTHS = 1, 2, ROWS - 1, ROWS, ROWS + 1, LANES + 1
TOLERANCE = {np.float32: 3e-6, np.float64: 1e-12}
each_dtype = pytest.mark.parametrize("dtype", TOLERANCE)


@each_dtype
def test_distance_matrices_and_nearest_rows(dtype):
    for d in (*WIDTHS, 100):  # The last is wide enough to be mirrored.
        X = make_blob_data(2 * SIZES[-1], d, 3)[0].astype(dtype)
        D = distances(X, X)
        crossed = zip(SIZES, SIZES[::-1], strict=True)
        for n, m in product(SIZES, repeat=2) if d == ROWS + 1 else crossed:
            ours = fc.euclidean_distances(X[:n], X[-m:])
            assert abs(ours / D[:n, -m:] - 1).max() < TOLERANCE[dtype], (n, m, d)
            assert (fc.pairwise_distances_argmin(X[:n], X[-m:]) == ours.argmin(axis=1)).all()
        for n in SIZES:
            assert_allclose(fc.euclidean_distances(X[:n]), D[:n, :n], rtol=TOLERANCE[dtype])


@each_dtype
def test_silhouette_tiles(dtype):
    X = make_blob_data(STRIP_WIDTH + SIZES[-1], 40, 3)[0].astype(dtype)
    D = distances(X, X)
    for n in (*SIZES[2:], *range(STRIP_WIDTH - 1, STRIP_WIDTH + LANES + 2)):
        for k in 2, n // 3 + 1:
            labels = np.arange(n) % k
            ours = fc.silhouette_samples(X[:n], labels)
            assert_allclose(ours, silhouettes(D[:n, :n], labels), atol=TOLERANCE[dtype])


@pytest.mark.parametrize(("metric", "least", "d"), [("euclidean", 400, 17), ("manhattan", 1390, 2)])
def test_dot_products_and_sweeps(metric, least, d):
    X, labels = make_blob_data(least + LANES, d, 18)
    D = distances(X, X, metric)
    for n in range(least, least + LANES + 1):
        expected = fc.silhouette_samples(D[:n, :n], labels[:n], metric="precomputed")
        assert_allclose(
            fc.silhouette_samples(X[:n], labels[:n], metric=metric), expected, atol=1e-12
        )


def test_bands_of_given_and_sparse_distances():
    X, labels = make_blob_data(SIZES[-1], 5, 2)
    X[abs(X) < 1] = 0
    D = distances(X, X)
    for n in SIZES[2:]:
        labels = np.arange(n) % (n // 2 + 1)
        for data, metric in (D[:n, :n], "precomputed"), (sparse.csr_array(X[:n]), "euclidean"):
            ours = fc.silhouette_samples(data, labels, metric=metric)
            assert_allclose(ours, silhouettes(D[:n, :n], labels), atol=1e-12)
            assert_allclose(fc.dunn_score(data, labels, metric=metric), dunn(D[:n, :n], labels))


def test_packed_booleans():
    for d in 1, 63, 64, 65, 129:
        X = make_blob_data(LANES + 1, d, 3)[0] > 0
        assert_allclose(fc.pairwise_distances(X, metric="jaccard"), distances(X, X, "jaccard"))


def test_traces():
    for d in SIZES:
        X, labels = make_blob_data(d + 3, d, 3)
        assert_allclose(fc.scatter_traces(X, labels), traces.traces(X, labels), rtol=1e-12)


def test_cooccurrence():
    for n, n_runs in zip(SIZES[1:], range(40, 999, 3), strict=False):
        runs = np.random.default_rng(n).integers(5, size=(n_runs, n))
        assert_allclose(consensus_matrix(runs), consensus.matrix(runs), rtol=1e-6)


def test_a_rough_fuzzy_step():
    for n in SIZES[ROWS + 2 :]:
        X = np.random.default_rng(n).normal(size=(n, WIDTHS[n % 6]))
        start = X[: 2 + n % (ROWS + 1)] + 0.1
        model = fc.RoughFuzzyCMeans(len(start), m=2, init=start, max_iter=1, tol=0).fit(X)
        assert_allclose(
            model.cluster_centers_, cmeans.rough_fuzzy_step(X, start).centers, atol=1e-11
        )


def test_kmeans_ends_with_each_row_at_its_nearest_centroid():
    for n in SIZES[2 * ROWS :]:
        X = make_blob_data(n, WIDTHS[n % 6], 3)[0]
        result = fc.select_k(X, [2 + n % ROWS], random_state=0)
        centroids = [X[result.labels == c].mean(axis=0) for c in range(result.n_clusters)]
        assert_array_equal(distances(X, centroids).argmin(axis=1), result.labels)
