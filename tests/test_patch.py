import inspect
import pickle

import numpy as np
import pytest
from clustergram import Clustergram
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, impute, manifold, metrics, neighbors
from sklearn.datasets import load_iris
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import euclidean_distances

import fastclust
from fastclust import _patch, patch_sklearn, unpatch_sklearn
from tests.subprocesses import run_python

IRIS, SPECIES = load_iris(return_X_y=True)
# scikit-learn loses every digit of these, which tells whose code ran.
FAR = np.array([[0], [1], [4], [5]]) + 1.7e9


@pytest.fixture(autouse=True)
def unpatched():
    yield
    unpatch_sklearn()


def is_patched():
    return silhouette_score(FAR, [0, 0, 1, 1]) == pytest.approx(47 / 63)


@pytest.fixture
def calls(monkeypatch):
    """The names of our functions that are called through the patch."""
    names = []

    def spy(module, name, function):
        monkeypatch.setattr(module, name, lambda *a, **k: names.append(name) or function(*a, **k))

    for module in fastclust.metrics.cluster, fastclust.metrics.pairwise:
        for name in module.__all__:
            spy(module, name, getattr(module, name))
    return names


def test_on_off_and_nested():
    assert not is_patched()
    with patch_sklearn():
        with patch_sklearn():
            assert is_patched()
        assert is_patched()
    assert not is_patched()
    patch_sklearn()
    patch_sklearn()
    assert is_patched()
    unpatch_sklearn()
    assert not is_patched()
    with pytest.raises(KeyError), patch_sklearn():
        raise KeyError
    assert not is_patched()


@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_overlapping_blocks_hold_until_their_own_exit(exit_order):
    blocks = [patch_sklearn(), patch_sklearn()]
    for index in exit_order:
        assert is_patched()
        blocks[index].close()
        blocks[index].close()
    assert not is_patched()


def test_block_exit_does_not_undo_a_later_call():
    with patch_sklearn():
        unpatch_sklearn()
        patch_sklearn()
    assert is_patched()


def test_joblib_workers_follow_the_patch():
    run_python("""
    import os, joblib, numpy as np, fastclust
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.model_selection import cross_val_score

    def is_patched(*_):
        score = silhouette_score(np.array([[0], [1], [4], [5]]) + 1.7e9, [0, 0, 1, 1])
        return float(abs(score - 47 / 63) < 1e-12)

    def query_workers():
        tasks = [joblib.delayed(is_patched)() for _ in range(4)]
        scores = cross_val_score(KMeans(1), np.eye(4), scoring=is_patched, cv=2, n_jobs=2)
        return {*joblib.Parallel(2)(tasks), *scores}

    assert query_workers() == {0}
    with fastclust.patch_sklearn():
        assert query_workers() == {1}
    assert query_workers() == {0}
    """)


def test_functions_keep_their_identity_and_are_restored_whole():
    def state():
        return [(f.__code__, f.__kwdefaults__, dict(vars(f))) for f in _patch._find_targets()]

    before, signature = state(), inspect.signature(euclidean_distances)
    with patch_sklearn():
        assert pickle.loads(pickle.dumps(euclidean_distances)) is metrics.euclidean_distances
        assert inspect.signature(euclidean_distances) == signature
    assert state() == before


@pytest.mark.parametrize(
    "function", dict.fromkeys(_patch._find_targets()), ids=lambda f: f.__name__
)
def test_every_function_is_redirected_with_equal_results(function, calls):
    first, second = list(inspect.signature(function).parameters)[:2]
    args = (IRIS[:, :2], IRIS[:9, 2:] if second == "Y" else SPECIES)
    args = args if first == "X" else (SPECIES, np.arange(150) % 4)

    def answer():
        result = function(*args)
        return next(result) if inspect.isgenerator(result) else result

    expected = answer()
    with patch_sklearn():
        assert_allclose(answer(), expected, atol=1e-12)
    assert calls == [function.__name__]


def test_a_third_party_package(calls):
    tool = Clustergram(range(2, 6), n_init=1, random_state=0, verbose=False).fit(IRIS)
    names = ["silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"]
    expected = [getattr(tool, name)().to_numpy(copy=True) for name in names]
    with patch_sklearn():
        assert_allclose([getattr(tool, name)() for name in names], expected, rtol=1e-10)
    assert calls == [name for name in names for _ in range(4)]


def test_scikit_learns_estimators_are_left_alone(calls):
    def answers():
        gappy = np.where(np.arange(600).reshape(150, 4) % 7, IRIS, np.nan)
        nearest = neighbors.NearestNeighbors(metric="cosine", n_jobs=2).fit(IRIS)
        return [
            cluster.KMeans(3, random_state=0).fit_transform(IRIS + 1e7),
            cluster.AffinityPropagation(random_state=0).fit(IRIS).affinity_matrix_,
            cluster.Birch().fit_predict(IRIS),
            impute.KNNImputer().fit_transform(gappy),
            manifold.trustworthiness(IRIS, IRIS[:, :2]),
            nearest.kneighbors()[0],
            metrics.pairwise.rbf_kernel(IRIS + 1e7),
        ]

    expected = answers()
    with patch_sklearn():
        for found, before in zip(answers(), expected, strict=True):
            assert_array_equal(found, before)
    assert not calls


def test_fallbacks_do_not_call_themselves(calls):
    def metric(x, y):
        return abs(x - y).max()

    def answers():
        X, norms = IRIS[::5], (IRIS[::5] ** 2).sum(axis=1)
        return [
            metrics.pairwise_distances(X, metric=metric, n_jobs=2),
            next(metrics.pairwise_distances_chunked(X, metric=metric)),
            metrics.pairwise_distances_argmin(X, X[:3], metric=metric),
            euclidean_distances(X, X[:], Y_norm_squared=norms),
            silhouette_score(X, SPECIES[::5], metric=metric),
        ]

    expected = answers()
    with patch_sklearn():
        for found, before in zip(answers(), expected, strict=True):
            assert_allclose(found, before, atol=1e-12)
    assert len(calls) == len(expected)


def test_array_api_calls_stay_with_scikit_learn(monkeypatch):
    with patch_sklearn():
        monkeypatch.setattr("sklearn.get_config", lambda: {"array_api_dispatch": True})
        assert not is_patched()
