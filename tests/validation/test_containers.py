"""Containers that hide missing values or look like something else."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy.spatial.distance import pdist

import fastclust as fc

X = np.array([[0.0], [1], [4], [5]])
LABELS = [0, 0, 1, 1]
WIDE = np.column_stack([X, [2, 3, 1, 7]])
MASK = np.arange(8).reshape(4, 2) == 3
FUNCTIONS = {
    "silhouette": lambda X: fc.silhouette_score(X, LABELS),
    "calinski_harabasz": lambda X: fc.calinski_harabasz_score(X, LABELS),
    "evaluate": lambda X: fc.evaluate(X, LABELS)["davies_bouldin"],
    "dunn": lambda X: fc.dunn_score(X, LABELS),
    "distances": fc.pairwise_distances,
    "cmeans": lambda X: fc.FuzzyCMeans(2, random_state=0).fit(X).cluster_centers_,
    "select_k": lambda X: fc.select_k(X, 2, random_state=0).labels,
    "consensus": lambda X: fc.ConsensusClustering(2, random_state=0).fit_predict(X),
    "kmeans": lambda X: fc.KMeans(2, random_state=0).fit_predict(X),
    "kmedoids": lambda X: fc.KMedoids(2, random_state=0).fit_predict(X),
    "agglomerative": lambda X: fc.AgglomerativeClustering(2).fit_predict(X),
    "dbcv": lambda X: fc.dbcv_score(X, LABELS),
    "stability": lambda X: fc.assess_stability(X, LABELS, "ward", random_state=0).cluster_stability,
}
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@each_function
def test_unusual_containers_give_the_result_of_an_array(function):
    sparse_frames = [pd.DataFrame(WIDE).astype(pd.SparseDtype(float, fill)) for fill in (1, np.nan)]
    for container in xr.DataArray(WIDE), np.ma.array(WIDE, mask=False), *sparse_frames:
        np.testing.assert_array_equal(function(container), function(WIDE))


def test_xarray_labels_and_chunked_xarray():
    labels = xr.DataArray(LABELS)
    for samples in xr.DataArray(X), xr.DataArray(X).chunk(2):
        assert fc.silhouette_score(samples, labels) == pytest.approx(47 / 63)
    assert fc.adjusted_rand_score(labels, labels.chunk(2)) == 1


@each_function
def test_masked_entries_and_nat_are_missing(function):
    masked = np.ma.array(WIDE, mask=MASK)
    durations = np.where(MASK, np.timedelta64("NaT", "s"), WIDE.astype(int).astype("m8[s]"))
    mixed = pd.DataFrame({"a": WIDE[:, 0], "b": durations[:, 1]})
    for container in masked, list(masked), durations, pd.DataFrame(durations), mixed:
        with pytest.raises(ValueError, match="NaN"):
            function(container)


def test_nan_euclidean_skips_masked_entries():
    expected = fc.nan_euclidean_distances(np.where(MASK, np.nan, WIDE))
    masked = np.ma.array(WIDE.astype(int), mask=MASK)
    np.testing.assert_array_equal(fc.nan_euclidean_distances(masked), expected)


def test_masked_weights_and_dask_chunks_are_missing():
    with pytest.raises(ValueError, match="NaN"):
        fc.silhouette_score(X, LABELS, sample_weight=np.ma.array([1, 1, 1, 1], mask=[0, 1, 0, 0]))
    with pytest.raises(ValueError, match="NaN"):
        fc.calinski_harabasz_score(da.from_array(np.ma.array(WIDE, mask=MASK), 2), LABELS)


@each_function
@pytest.mark.parametrize("library", [pd, pl])
def test_error_names_a_non_numeric_column(function, library):
    for values in list("wxyz"), np.arange(4).astype("M8[D]"):
        with pytest.raises(ValueError, match=r"Column 'visit' .* Drop the column"):
            function(library.DataFrame({"age": X[:, 0], "visit": values}))


@each_function
def test_anndata_is_refused_without_reading_it(function):
    class AnnData:
        obsm, shape = {}, (4, 2)

        def __len__(self):
            return 4

        def __getitem__(self, index):
            raise AssertionError("The rows were read.")

    with pytest.raises(TypeError, match=r'obsm\["X_pca"\]'):
        function(AnnData())


def test_condensed_distances_suggest_squareform():
    for function in fc.silhouette_score, fc.dunn_score, fc.evaluate:
        with pytest.raises(ValueError, match="squareform"):
            function(pdist(X), LABELS, metric="precomputed")
    with pytest.raises(ValueError, match="squareform"):
        fc.select_k(pdist(X), 2, clusterer="average", metric="precomputed")


class Tensor:
    """Hashed by identity, as PyTorch's are."""

    shape = ()

    def __init__(self, value):
        self.value = value

    def item(self):
        return self.value


@pytest.mark.parametrize("wrap", [np.array, Tensor])
def test_zero_dimensional_labels_are_compared_by_value(wrap):
    labels = pd.Series([wrap(label) for label in LABELS], dtype=object)
    assert fc.silhouette_score(X, labels) == pytest.approx(47 / 63)
    assert fc.adjusted_rand_score(labels, LABELS) == 1


@pytest.mark.parametrize(
    ("labels", "noise_label", "types"),
    [
        (["0", "1", "1", "-1"], -1, "int.* str"),
        (pd.Categorical(["0", "1", "1", "-1.0"]), -1, "int.* str"),
        ([0, 1, 1, -1], "-1", "str.* int"),
        (np.array([b"a", b"b", b"b", b"noise"]), "noise", "str.* bytes"),
    ],
)
def test_noise_label_of_another_type_is_an_error(labels, noise_label, types):
    with pytest.raises(ValueError, match=types):
        fc.silhouette_score(X, labels, noise_label=noise_label)


def test_absent_noise_label_is_accepted():
    assert fc.silhouette_score(X, list("aabb"), noise_label=-1) == pytest.approx(47 / 63)


@each_function
@pytest.mark.parametrize("library", [pd, pl])
def test_error_names_a_column_with_nan_or_infinity(function, library):
    for value, remedy in (np.nan, "Impute"), (np.inf, "Replace"):
        with pytest.raises(ValueError, match=rf"column 'income'\. {remedy}"):
            function(library.DataFrame({"age": X[:, 0], "income": [1.0, 2.0, value, 4.0]}))
