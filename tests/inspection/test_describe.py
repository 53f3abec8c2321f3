import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_samples

from fastclust import describe_clusters


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("row_count", "cluster_count"), [(50, 2), (90, 7), (1500, 5)])
def test_rows_match_the_distance_matrix(metric, row_count, cluster_count):
    X, labels = make_blobs(row_count, 20, centers=cluster_count, cluster_std=15, random_state=0)
    result = describe_clusters(X, labels, metric=metric, n_exemplars=2)
    D = cdist(X, X, metric)
    means = np.column_stack([D[:, labels == c].mean(axis=1) for c in range(cluster_count)])
    sizes = np.bincount(labels)[labels]
    own = means[np.arange(row_count), labels] * sizes / (sizes - 1)
    means[np.arange(row_count), labels] = np.inf
    assert_array_equal(result.samples["nearest_cluster"], means.argmin(axis=1))
    assert_allclose(result.samples["margin"], means.min(axis=1) - own, atol=1e-10)
    expected = silhouette_samples(X, labels, metric=metric)
    assert_allclose(result.samples["silhouette"], expected, atol=1e-10)
    central = [np.argsort(np.where(labels == c, own, np.inf))[:2] for c in range(cluster_count)]
    assert_array_equal(result.exemplars["row"], np.concatenate(central))


def make_table():
    rng = np.random.default_rng(0)
    labels = rng.choice(["low", "mid", "top"], 120)
    columns = {
        "constant": np.full(120, 0.1),
        "spend": np.where(rng.random(120) < 0.1, np.nan, rng.normal(9.0 * (labels == "top"))),
        "time": 1.7e9 + rng.normal(size=120),
        "plan": np.where(labels == "low", "free", rng.choice(["team", "solo"], 120)),
    }
    return columns, labels


@pytest.mark.parametrize("library", [pd, pl])
def test_profile_of_a_mixed_table_matches_pandas(library):
    columns, labels = make_table()
    result = describe_clusters(library.DataFrame(columns), labels)
    assert result.metric == "gower"
    indicators = pd.get_dummies(pd.DataFrame(columns), prefix_sep="=", dtype=float)
    indicators["time"] -= 1.7e9
    profile = result.to_frame("profile")
    assert len(profile) == 3 * indicators.shape[1]
    for row in profile[profile.feature != "constant"].itertuples():
        values = indicators[row.feature if pd.isna(row.category) else f"plan={row.category}"]
        inside, outside = values[labels == row.cluster], values[labels != row.cluster]
        assert row.size == len(inside)
        assert row.mean == pytest.approx(inside.mean() + 1.7e9 * (row.feature == "time"))
        assert row.effect == pytest.approx((inside.mean() - outside.mean()) / values.std(ddof=0))
    assert (profile.effect[profile.feature == "constant"] == 0).all()
    first = profile[profile["rank"] == 1].set_index("cluster")
    assert (first.category["low"], first.feature["top"]) == ("free", "spend")


def test_noise_is_left_out_and_names_are_kept():
    X, labels = make_blobs(60, 3, random_state=0)
    labels[::7] = -1
    index = pd.MultiIndex.from_product([["a", "b"], range(30)], names=["site", "visit"])
    frame = pd.DataFrame(X, index, ["x", "y", "z"])
    result = describe_clusters(frame, labels, noise_label=-1)
    expected = describe_clusters(frame[labels >= 0], labels[labels >= 0])
    pd.testing.assert_frame_equal(result.to_frame("profile"), expected.to_frame("profile"))
    samples = result.to_frame("samples")
    pd.testing.assert_index_equal(samples.index, index)
    pd.testing.assert_frame_equal(samples.dropna(), expected.to_frame("samples"))
    assert list(result.exemplars["name"]) == list(index[result.exemplars["row"]])
    assert result.to_frame("samples", "polars").columns[:3] == ["site", "visit", "cluster"]


def test_containers_give_the_same_profile():
    X, labels = make_blobs(60, 4, random_state=0)
    X[X < 0] = 0
    expected = describe_clusters(X, labels).profile
    for container in sparse.csr_array(X), X.tolist(), np.asfortranarray(X), X * 1e300:
        profile = describe_clusters(container, labels).profile
        assert_array_equal(profile["feature"], expected["feature"])
        assert_allclose(profile["effect"], expected["effect"])


def test_integer_categories_have_no_mean():
    frame = pd.DataFrame({"store": pd.Categorical([10, 10, 30, 30]), "x": [0, 1, 0, 1]})
    assert describe_clusters(frame, [0, 0, 1, 1]).profile["category"][0] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 0, 0]}, "2 clusters"),
        ({"labels": [0, 1]}, "inconsistent"),
        ({"metric": "precomputed"}, "requires features"),
        ({"n_exemplars": -1}, "n_exemplars"),
    ],
)
def test_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        describe_clusters(np.eye(3), **{"labels": [0, 0, 1]} | options)
