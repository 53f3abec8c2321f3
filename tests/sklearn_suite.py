"""A pytest plugin that runs scikit-learn's own tests, unmodified, on our functions.

    pytest -p tests.sklearn_suite --pyargs sklearn.metrics.cluster.tests

Test modules bind our functions as they import. scikit-learn is restored before any test
runs, because its internals recognise their own functions by identity.
"""

from importlib import import_module

import pytest

# Part of a test's name -> why it cannot apply.
CANNOT_APPLY = {
    "array_api": "fastclust returns NumPy arrays, whatever array type it is given",
    "test_n_init_auto": "It reads the private KMeans._n_init",
    "test_kmeans_init_auto_with_initial_centroids": "It reads the private KMeans._n_init",
    "test_kmeans_tol_scaled_by_mean_feature_variance": "It reads the private KMeans._tol",
    "test_sample_weight_init": "It calls the private KMeans._init_centroids",
    "test_sample_weight_zero": "It calls the private KMeans._init_centroids",
    "test_kmeans_blas_limited_in_openmp_loop": "It patches scikit-learn's Cython kernel",
}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with pytest.MonkeyPatch.context() as patch:
        for suffix in ("", ".cluster", ".pairwise"):
            ours = import_module(f"fastclust.metrics{suffix}")
            theirs = import_module(f"sklearn.metrics{suffix}")
            for name in set(ours.__all__) & set(dir(theirs)) - {"cluster", "pairwise"}:
                patch.setattr(theirs, name, getattr(ours, name))
        # Ours subclasses theirs, so it is imported first.
        ours = import_module("fastclust.cluster").AgglomerativeClustering
        patch.setattr("sklearn.cluster.AgglomerativeClustering", ours)
        patch.setattr("sklearn.cluster.KMeans", import_module("fastclust.cluster").KMeans)
        return (yield)


def pytest_collection_modifyitems(items):
    for item in items:
        for part, reason in CANNOT_APPLY.items():
            if part in item.name:
                item.add_marker(pytest.mark.skip(reason=reason))
