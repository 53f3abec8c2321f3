import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform

from fastclust._execution.steps import run_steps
from fastclust._validation.arrays import as_readonly_array
from fastclust.cluster import _linkage_clusterer as _linkage
from fastclust.kernels.cluster.linkage import METHODS, compute_linkage_labels

pytestmark = pytest.mark.parametrize("method", METHODS)


def compute_distances(X):
    return as_readonly_array(cdist(X, X))


def build_linkage_matrix(D, method):
    """The tree as SciPy's linkage matrix."""
    n, one = len(D), as_readonly_array([1], np.intp)
    arguments = D, as_readonly_array(np.arange(n)), METHODS[method], one, np.empty((1, n), np.int32)
    (tree,) = run_steps(lambda _: _linkage.run_linkage(*arguments), 1, 1)
    nodes, sizes, merges = list(range(n)), [1] * n, []
    for merge in np.argsort(tree.heights, kind="stable"):
        low, high = tree.pairs[merge]
        sizes[high] += sizes[low]
        merges.append([*sorted([nodes[low], nodes[high]]), tree.heights[merge], sizes[high]])
        nodes[high] = n + len(merges) - 1
    return np.array(merges)


def compute_cuts(D, method, ks, rows=None):
    rows = as_readonly_array(np.arange(len(D)) if rows is None else rows, np.intp)
    labels = np.empty((len(ks), len(rows)), np.int32)
    compute_linkage_labels(D, rows, METHODS[method], as_readonly_array(ks, np.intp), labels)
    return labels


@pytest.mark.parametrize("n", [2, 3, 8, 17, 333])
def test_tree_equals_scipy(method, n, monkeypatch):
    monkeypatch.setattr(_linkage, "STEP_BUDGET", 1)
    D = compute_distances(np.random.default_rng(n).normal(size=(n, 3)))
    expected = hierarchy.linkage(squareform(D), method)
    np.testing.assert_allclose(build_linkage_matrix(D, method), expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cut_of_a_subset_equals_scipy(method, dtype):
    rng = np.random.default_rng(0)
    D = as_readonly_array(compute_distances(rng.normal(size=(350, 4))), dtype)
    rows, ks = rng.permutation(350)[:280], [1, 2, 7, 3, 260, 279]
    tree = hierarchy.linkage(squareform(D[np.ix_(rows, rows)]), method)
    expected = hierarchy.cut_tree(tree, ks).T
    np.testing.assert_array_equal(compute_cuts(D, method, ks, rows), expected)


@pytest.mark.parametrize("seed", range(10))
def test_ties_give_a_valid_tree_and_never_split_duplicates(method, seed):
    D = compute_distances(np.random.default_rng(seed).integers(1 + seed % 5, size=(60, 2)) * 0.1)
    tree, ks = build_linkage_matrix(D, method), list(range(1, 61))
    assert hierarchy.is_valid_linkage(tree) and hierarchy.is_monotonic(tree)
    distinct_count = len(np.unique(D, axis=0))
    counts = [len(set(labels)) for labels in compute_cuts(D, method, ks)]
    assert counts == [min(k, distinct_count) for k in ks]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scale_does_not_affect_the_tree(method, scale):
    D = compute_distances(np.random.default_rng(0).normal(size=(50, 2)))
    np.testing.assert_allclose(
        build_linkage_matrix(as_readonly_array(D * scale), method) / [1, 1, scale, 1],
        build_linkage_matrix(D, method),
    )


def test_one_row(method):
    assert compute_cuts(as_readonly_array([[0.0]]), method, [1]).tolist() == [[0]]


def test_nan_raises_value_error(method):
    with pytest.raises(ValueError, match="finite"):
        build_linkage_matrix(as_readonly_array(np.full((5, 5), np.nan)), method)


def test_distances_need_not_be_euclidean(method):
    """For Ward's linkage, SciPy's recurrence is that of R's ward.D2."""
    X = np.random.default_rng(0).normal(size=(80, 6))
    D = as_readonly_array(squareform(pdist(X, "correlation")))
    np.testing.assert_allclose(
        build_linkage_matrix(D, method), hierarchy.linkage(squareform(D), method)
    )


@pytest.mark.parametrize("outlier_index", [0, 20])
def test_outlier_does_not_affect_other_merges(method, outlier_index):
    D = compute_distances(np.random.default_rng(0).normal(size=(40, 2))).copy()
    rows = np.delete(np.arange(40), outlier_index)
    expected = compute_cuts(as_readonly_array(D), method, [2, 5, 30], rows)
    D[outlier_index, rows] = D[rows, outlier_index] = 1e300
    labels = compute_cuts(as_readonly_array(D), method, [3, 6, 31])[:, rows]
    np.testing.assert_array_equal(
        [np.unique(row, return_inverse=True)[1] for row in labels], expected
    )
