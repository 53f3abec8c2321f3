"""Results as frames and as text, for consensus clustering and `select_k`."""

import pickle

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclust import ConsensusClustering, KMeans, select_k

X = make_blobs(60, centers=3, cluster_std=0.3, random_state=0)[0]
INDEXES = [
    pd.Index([f"s{i}" for i in range(60)], name="sample_id"),
    pd.MultiIndex.from_product([["a", "b"], range(30)], names=["batch", "well"]),
]


@pytest.mark.parametrize("index", INDEXES)
def test_selection_frames_keep_the_index(index):
    pipeline = make_pipeline(StandardScaler(), KMeans())
    selection = select_k(pd.DataFrame(X, index), [2, 3, 4], clusterer=pipeline, random_state=0)
    selection = pickle.loads(pickle.dumps(selection))
    for name, values in (
        ("labels", {"labels": selection.labels}),
        ("labelings", selection.labelings),
    ):
        pd.testing.assert_frame_equal(selection.to_frame(name), pd.DataFrame(values, index))
    assert selection.to_frame("scores", "polars")["k"].to_list() == [2, 3, 4]
    assert selection.to_frame("labelings", "polars").columns == [*index.names, "2", "3", "4"]


@pytest.mark.parametrize("index", INDEXES)
def test_consensus_frames_keep_the_index(index):
    model = ConsensusClustering([2, 3, 4], n_resamples=20, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(pd.DataFrame(X, index))))
    result = model.results_[3]
    pd.testing.assert_index_equal(model.to_frame("labels_").index, index)
    assert list(model.to_frame("scores_")) == list(model.scores_)
    expected = pd.DataFrame(result.item_consensus, index, [0, 1, 2])
    pd.testing.assert_frame_equal(result.to_frame("item_consensus"), expected)
    for name in "cluster_consensus", "cluster_consensus_error", "cluster_stability":
        assert result.to_frame(name).index.name == "cluster"
        assert_array_equal(result.to_frame(name)[name], getattr(result, name))


def test_text_and_html_views():
    selection = select_k(X, [2, 3], random_state=0)
    result = ConsensusClustering(3, n_resamples=20, random_state=0).fit(X).results_[3]
    assert str(selection).startswith("K=3 by silhouette, for 60 rows\nk  n_found")
    assert str(selection).endswith(selection.notes[-1])
    assert str(result).splitlines()[1:3] == ["cluster  size  stability", "      0    20          1"]
    assert "<th>silhouette</th>" in selection._repr_html_()
    assert "<td>20</td>" in result._repr_html_()
