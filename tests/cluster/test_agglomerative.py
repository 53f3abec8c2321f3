"""`AgglomerativeClustering` as a drop-in for scikit-learn's estimator."""

import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn import cluster
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclust.cluster import AgglomerativeClustering, _agglomerative
from tests.subprocesses import run_python

IRIS = load_iris().data  # It has duplicates, and many distances that tie.
each_linkage = pytest.mark.parametrize("linkage", ["ward", "average", "complete", "single"])


def assert_same_fit(X, **parameters):
    model = AgglomerativeClustering(**parameters).fit(X)
    expected = cluster.AgglomerativeClustering(**parameters).fit(X)
    assert vars(model).keys() - vars(expected).keys() == {"n_jobs", "linkage_matrix_"}
    for name in (name for name in vars(expected) if name.endswith("_")):
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-12, err_msg=name)
    assert model.labels_.dtype == expected.labels_.dtype
    return model


@parametrize_with_checks([AgglomerativeClustering(), AgglomerativeClustering(linkage="single")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_signature_adds_only_n_jobs():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(cls).parameters.values()]
        for cls in (AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert ours == [*theirs, ("n_jobs", inspect.Parameter.KEYWORD_ONLY, None)]


@each_linkage
@pytest.mark.parametrize("n_clusters", [1, 2, 7, 60, 150])
def test_attributes_equal_sklearn(linkage, n_clusters):
    assert_same_fit(IRIS, linkage=linkage, n_clusters=n_clusters, compute_distances=n_clusters == 7)


@each_linkage
@pytest.mark.parametrize("threshold", [0, 0.3, 1, 100])
def test_distance_threshold_equals_sklearn(linkage, threshold):
    assert_same_fit(IRIS, linkage=linkage, n_clusters=None, distance_threshold=threshold)


@pytest.mark.parametrize("metric", ["l1", "cosine", "dice", "precomputed", pairwise_distances])
def test_single_linkage_orders_children_as_sklearn(metric):
    X = np.random.default_rng(0).normal(size=(50, 50))
    assert_same_fit(X > 0 if metric == "dice" else X, linkage="single", metric=metric, n_clusters=9)


@each_linkage
def test_connectivity_gives_sklearns_tree(linkage):
    X = np.random.default_rng(0).normal(size=(120, 2))
    parameters = {"linkage": linkage, "connectivity": kneighbors_graph(X, 10)}
    model = assert_same_fit(X, n_clusters=3, **parameters)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    assert_array_equal(model.linkage_matrix_[:, :2], np.sort(model.children_))
    model = assert_same_fit(X, n_clusters=100, **parameters)  # This stops early.
    assert len(model.linkage_matrix_) == len(model.children_)


@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        (IRIS, {"n_clusters": None}),
        (IRIS, {"distance_threshold": 1}),
        (IRIS, {"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}),
        (IRIS, {"n_clusters": 151}),
        (IRIS, {"n_clusters": 0}),
        (IRIS, {"metric": "cosine"}),
        (IRIS, {"metric": "precomputed", "linkage": "average"}),
        ([[0, 0], [1, 2]], {"metric": "cosine", "linkage": "average"}),
        ([[0, np.nan], [1, 2]], {}),
        ([[0, np.inf], [1, 2]], {}),
        ([[0, 1]], {}),
        (sparse.csr_array(IRIS), {}),
    ],
)
def test_errors_equal_sklearn(X, parameters):
    with pytest.raises((ValueError, TypeError)) as expected:
        cluster.AgglomerativeClustering(**parameters).fit(X)
    with pytest.raises(expected.type, match=re.escape(str(expected.value))):
        AgglomerativeClustering(**parameters).fit(X)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, np.float32, np.uint8, pd.DataFrame, pl.DataFrame],
)
def test_container_does_not_affect_the_tree(convert):
    X = np.rint(IRIS * 10)
    X.flags.writeable = False
    expected = AgglomerativeClustering().fit(X).linkage_matrix_
    assert_array_equal(AgglomerativeClustering().fit(convert(X)).linkage_matrix_, expected)


def test_memory_caches_the_tree_across_cuts(tmp_path, monkeypatch):
    AgglomerativeClustering(2, memory=str(tmp_path)).fit(IRIS)
    expected = AgglomerativeClustering(5).fit_predict(IRIS)
    monkeypatch.delattr(_agglomerative, "build_ward_dendrogram")
    assert_array_equal(AgglomerativeClustering(5, memory=str(tmp_path)).fit_predict(IRIS), expected)


def test_sklearns_own_tests_pass():
    code = """
    import sys, pytest
    suite = "sklearn.cluster.tests.test_hierarchical"
    status = pytest.main(["-q", "-p", "tests.sklearn_suite", "-p", "no:cacheprovider",
                          "--pyargs", suite])
    assert sys.modules[suite].AgglomerativeClustering.__module__.startswith("fastclust.")
    sys.exit(status)
    """
    assert " passed" in run_python(code)
