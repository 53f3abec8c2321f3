"""The kernels that hosts may call, against references that share no code with them."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

from fastclust import RoughFuzzyCMeans, kernels
from tests.fuzzy.models import IRIS, IRIS_START
from tests.reference import consensus
from tests.reference.traces import traces

X = np.random.default_rng(0).normal(size=(601, 11))
LABELS = np.random.default_rng(1).integers(4, size=len(X))


@pytest.mark.parametrize(
    ("metric", "name", "options"),
    [
        (kernels.Euclidean(), "euclidean", {}),
        (kernels.SquaredEuclidean(), "sqeuclidean", {}),
        (kernels.Manhattan(), "cityblock", {}),
        (kernels.Chebyshev(), "chebyshev", {}),
        (kernels.Minkowski(2.5), "minkowski", {"p": 2.5}),
        (kernels.Minkowski(np.inf), "chebyshev", {}),
        (kernels.Canberra(), "canberra", {}),
        (kernels.Hamming(), "hamming", {}),
        (kernels.Cosine(), "cosine", {}),
    ],
)
def test_distances(metric, name, options):
    rows = X.round(1)
    for height, width in (37, 601), (1, 1), (0, 5), (5, 0):
        result = kernels.pairwise_distances(rows[:height], rows[:width], metric)
        expected = cdist(rows[:height], rows[:width], name, **options)
        assert_allclose(result, expected, atol=1e-13, strict=True)


def test_cosine_silhouette_of_rows_of_any_length():
    rows = X[:60].copy()
    rows[[3, 41]] = 0
    expected = silhouette_samples(rows, LABELS[:60], metric="cosine")
    rows *= 10.0 ** np.linspace(-300, 300, 60)[:, None]
    result = kernels.silhouette_samples(rows, LABELS[:60], kernels.Cosine())
    assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("label", [2**63 - 1, 2**63 - 2, 2**61])
def test_huge_labels_are_refused(label):
    labels = np.append(LABELS[1:], label)
    for function, args in [
        (kernels.silhouette_samples, (X, labels)),
        (kernels.scatter_traces, (X, labels)),
        (kernels.contingency_matrix, (LABELS, labels)),
        (kernels.consensus_matrix, (labels[None],)),
    ]:
        with pytest.raises(ValueError, match="Labels must be at most"):
            function(*args)


def test_any_layout_and_dtype():
    expected = cdist(X[::2], X.astype(int))
    assert_allclose(kernels.pairwise_distances(X[::2], X.astype(int, order="F")), expected)
    single = X.astype(np.float32)
    result = kernels.pairwise_distances(single, single)
    assert_allclose(result, cdist(X, X).astype(np.float32), rtol=1e-6, strict=True)


@pytest.mark.parametrize("seed", range(20))
def test_silhouettes_with_singletons_gaps_and_left_out_rows(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(20, len(X))
    labels = 2 * rng.integers(-1, rng.integers(2, n // 2), size=n)
    values, is_included = kernels.silhouette_samples(X[:n], labels), labels >= 0
    assert_allclose(
        values[is_included], silhouette_samples(X[:n][is_included], labels[is_included]), atol=1e-12
    )
    assert np.isnan(values[~is_included]).all()


def test_degenerate_silhouettes():
    assert np.isnan(kernels.silhouette_samples(X, LABELS * 0 + 3)).all()
    assert np.isnan(kernels.silhouette_samples(X, LABELS * 0 - 1)).all()
    assert not kernels.silhouette_samples(X * 0, LABELS).any()
    assert not len(kernels.silhouette_samples(X[:0], LABELS[:0]))


def test_traces_with_empty_clusters_left_out_rows_and_an_outlying_anchor():
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(20_000, 3)), rng.choice([-1, 1, 4], 20_000)
    X[0], codes[0] = 1e6, 1
    expected = traces(X[codes > 0], codes[codes > 0])
    assert_allclose(kernels.scatter_traces(X, codes), expected, rtol=1e-12)
    assert kernels.scatter_traces(X[:0], codes[:0])[1] == 0


def test_contingency_leaves_out_negative_labels():
    a, b = np.array([0, 1, 1, -1, 1]), np.array([2, 0, 0, 1, -5], np.int8)
    assert kernels.contingency_matrix(a, b).tolist() == [[0, 0, 1], [2, 0, 0]]


@pytest.mark.parametrize(("n_runs", "n", "k"), [(1, 1, 1), (70, 37, 3), (130, 50, 300)])
def test_consensus(n_runs, n, k):
    runs = np.random.default_rng(0).integers(-2, k, size=(n_runs, n))
    assert_array_equal(kernels.consensus_matrix(runs), consensus.matrix(runs))


def test_a_step_is_the_estimators():
    settings = {"m": 1.5, "threshold": "mean", "weight": 0.8, "variant": "mitra"}
    model = RoughFuzzyCMeans(3, init=IRIS_START, max_iter=1, tol=0, **settings).fit(IRIS)
    result = kernels.rfcm_step(IRIS, IRIS_START, 1.5, -2, 0.8, True)
    assert_array_equal(result, model.cluster_centers_)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("pairwise_distances", (X, IRIS), "features"),
        ("silhouette_samples", (X, LABELS[1:]), "numbers of samples"),
        ("scatter_traces", (X, LABELS[1:]), "numbers of samples"),
        ("contingency_matrix", (LABELS, LABELS[1:]), "numbers of samples"),
        ("rfcm_step", (X, IRIS), "features"),
        ("rfcm_step", (X * np.nan, X[:3]), "finite"),
        ("rfcm_step", (X * 1e160, X[:3]), "finite"),
        ("consensus_matrix", (LABELS[None][:0],), "empty"),
    ],
)
def test_bad_input(name, args, message):
    with pytest.raises(ValueError, match=message):
        getattr(kernels, name)(*args)


def test_fractional_labels_do_not_compile():
    with pytest.raises(numba.TypingError):
        kernels.scatter_traces(X, LABELS + 0.5)
