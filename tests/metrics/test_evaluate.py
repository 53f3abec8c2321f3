from enum import Enum

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics as sk
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclust import config_context
from fastclust import metrics as fc
from tests.reference.distances import distances, dunn
from tests.samples import make_blob_data

X, TRUTH = make_blob_data(1300, 3, 6)
LABELINGS = [TRUTH, TRUTH % 2, np.arange(1300) % 7, np.arange(1300) // 2, TRUTH // 2]


def test_default_scores_match_sklearn():
    table = pd.DataFrame(fc.evaluate(X, LABELINGS, labels_true=TRUTH))
    assert table["n_clusters"].tolist() == [6, 2, 7, 650, 3]
    for name in table.columns.drop(["n_clusters", "inertia"]):
        first = TRUTH if "_mutual" in name or "rand" in name else X
        expected = [getattr(sk, f"{name}_score")(first, labels) for labels in LABELINGS]
        assert_allclose(table[name], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("data", "metric"),
    [
        (X, "euclidean"),
        (X.astype(np.float32), "euclidean"),
        (X, "manhattan"),
        (X, "cosine"),
        (sparse.csr_array(X), "euclidean"),
        (distances(X, X), "precomputed"),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"noise_label": 5}, {"sample_weight": np.arange(1300) % 4}]
)
@pytest.mark.parametrize("working_memory", [0.1, 64])
def test_shared_distances_match_separate_silhouettes(data, metric, options, working_memory):
    with config_context(working_memory=working_memory):
        table = fc.evaluate(data, LABELINGS, scores="silhouette", metric=metric, **options)
    expected_scores = [
        fc.silhouette_score(data, labels, metric=metric, **options) for labels in LABELINGS
    ]
    assert_allclose(table["silhouette"], expected_scores, atol=10 * np.finfo(data.dtype).eps)


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
def test_named_labelings(container):
    table = fc.evaluate(X, container({"01005": TRUTH, "$5_off$": (TRUTH % 2).astype(str)}))
    assert table["name"].tolist() == ["01005", "$5_off$"]
    assert_array_equal(table["inertia"], fc.evaluate(X, np.array(LABELINGS[:2]))["inertia"])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pd.Categorical])
def test_one_labeling_and_no_samples(container):
    assert fc.evaluate(None, container(TRUTH.astype(str)), labels_true=TRUTH)["adjusted_rand"] == [
        1
    ]


def test_degenerate_labelings_take_their_limits():
    assert fc.evaluate([[0], [0], [5], [5]], [0, 0, 1, 1])["calinski_harabasz"] == np.inf
    assert fc.evaluate([[-1], [1], [-2], [2]], [0, 0, 1, 1])["davies_bouldin"] == np.inf
    table = fc.evaluate([[0], [1], [5]], [[0, 0, 0], [0, 1, 2], [9, 9, 9]], noise_label=9)
    assert_array_equal(table["inertia"], [14, 0, np.nan])
    assert np.isnan([table["silhouette"], table["davies_bouldin"]]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": ["silhuette"]}, "Unknown score"),
        ({"scores": "rand"}, "needs labels_true"),
        ({"scores": "inertia", "metric": "precomputed"}, "features"),
    ],
)
def test_bad_scores(options, message):
    with pytest.raises(ValueError, match=message):
        fc.evaluate(X, LABELINGS, **options)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_dunn(metric):
    Z, labels = make_blob_data(701, 14, 4)
    D = distances(Z, Z, metric)
    for data, options in (Z, metric), (sparse.csr_array(Z), metric), (D, "precomputed"):
        assert fc.dunn_score(data, labels, metric=options) == pytest.approx(
            dunn(D, labels), rel=1e-11
        )
    table = fc.evaluate(Z, [labels, labels % 2], scores="dunn", metric=metric)
    assert_allclose(table["dunn"], [dunn(D, labels), dunn(D, labels % 2)])


def test_dunn_by_hand():
    line, labels = np.array([[0], [1], [4], [5], [99]]), [0, 0, 1, 1, -1]
    for moved in line, line + 1.7e9, line * 2.0**600:
        assert fc.dunn_score(moved, labels, noise_label=-1) == 3
    assert fc.dunn_score([[0], [0], [5]], [0, 0, 1]) == np.inf
    assert fc.dunn_score([[0], [0], [0]], [0, 0, 1]) == 0
    assert fc.dunn_score([[1, 0], [1, 0], [0, 0]], [0, 0, 1], metric="cosine") == np.inf


def convert_to_enum(labels):
    members = list(Enum("Cluster", list("abcdef")))
    return [members[label] for label in labels]


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: da.from_array(labels, 500),
        lambda labels: labels[:, None],
        lambda labels: labels[:, None].tolist(),
        lambda labels: pd.Series([(label, 0, 0) for label in labels]),
        lambda labels: pa.chunked_array([labels.astype(str)]),
        pa.array,
        convert_to_enum,
    ],
)
def test_label_containers_match_numpy(convert):
    scores, labels = ["inertia", "adjusted_rand"], TRUTH // 2
    expected = fc.evaluate(X, labels, labels_true=TRUTH, scores=scores)
    for labelings in convert(labels), [convert(labels)], {"only": convert(labels)}:
        for truth in TRUTH, convert(TRUTH):
            table = fc.evaluate(X, labelings, labels_true=truth, scores=scores)
            for name in scores:
                assert_allclose(table[name], expected[name], strict=True)


def test_noise_fraction_is_weighted():
    labelings, options = [[0, 0, 1, -1], [0, 0, 1, 1], [-1] * 4], {"scores": [], "noise_label": -1}
    assert fc.evaluate(None, labelings, **options)["noise_fraction"].tolist() == [0.25, 0, 1]
    table = fc.evaluate(None, labelings, sample_weight=[0, 1, 1, 2], **options)
    assert table["noise_fraction"].tolist() == [0.5, 0, 1]
