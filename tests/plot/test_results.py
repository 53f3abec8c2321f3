"""Figures of fitted results, at few and many clusters, with long names."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs

import fastclust
from fastclust import plot
from tests.plot.checks import LONG_NAMES, assert_no_overlap, render_texts


@pytest.fixture(scope="module", params=[3, 25])
def fitted(request):
    X, labels = make_blobs(250, 6, centers=request.param, random_state=0)
    frame = pd.DataFrame(X, [f"row {i}" for i in range(len(X))])
    model = fastclust.ConsensusClustering(request.param, n_resamples=20, random_state=0).fit(frame)
    return frame, labels, model


def test_heatmap_draws_annotations_as_literal_text(fitted):
    frame, labels, model = fitted
    annotations = pd.DataFrame({"_$type$": LONG_NAMES[labels], "age": frame[0]}, frame.index)
    ax = plot.consensus_heatmap(model, dendrogram=True, annotations=annotations.iloc[::-1])
    assert {"_$type$", "age"} <= render_texts(ax)


def test_item_consensus_labels_do_not_overlap(fitted):
    ax = plot.draw_item_consensus(fitted[2])
    render_texts(ax)
    assert_no_overlap(ax.get_yticklabels())


def test_silhouette_diagram_has_a_color_and_a_readable_label_for_each_cluster(fitted):
    frame, labels, model = fitted
    ax = plot.silhouette_diagram(frame, LONG_NAMES[labels])
    render_texts(ax)
    assert_no_overlap(ax.get_yticklabels())
    assert len({patch.get_facecolor() for patch in ax.patches}) == model.n_clusters_


def test_sampled_silhouette_diagram_reports_its_rows():
    X, labels = make_blobs(3000, centers=3, random_state=0)
    labels[:120] = -1
    ax = plot.silhouette_diagram(X, labels, noise_label=-1, sample_size=300)
    assert any("120" in text for text in render_texts(ax))
    drawn = np.concatenate([patch.get_data().values for patch in ax.patches])
    exact = fastclust.silhouette_samples(X, labels, noise_label=-1)
    assert 250 <= len(drawn) <= 350
    assert np.nanmin(np.abs(drawn[:, None] - exact), axis=1).max() < 1e-9


def test_linkage_matrix_is_the_average_linkage_of_the_consensus():
    X = make_blobs(80, centers=3, cluster_std=3, random_state=0)[0]
    result = fastclust.ConsensusClustering(3, random_state=0).fit(X).results_[3]
    condensed = squareform(1 - result.matrix(result.linkage_rows))
    assert hierarchy.is_valid_linkage(result.linkage_matrix)
    expected_height = hierarchy.linkage(condensed, "average")[-1, 2]
    assert result.linkage_matrix[-1, 2] == pytest.approx(expected_height, abs=1e-6)
    cut = hierarchy.fcluster(result.linkage_matrix, 3, "maxclust")
    assert fastclust.adjusted_rand_score(cut, result.labels[result.linkage_rows]) == 1


def test_linkage_of_large_data_includes_a_small_cluster():
    X = make_blobs([3000, 3000, 12], centers=[[0, 0], [9, 0], [90, 90]], random_state=0)[0]
    model = fastclust.ConsensusClustering(3, n_resamples=30, random_state=0).fit(X)
    result = model.results_[3]
    assert len(result.linkage_rows) < 4096
    cut = hierarchy.fcluster(result.linkage_matrix, 3, "maxclust")
    assert np.bincount(cut)[1:].min() == 12
    assert fastclust.adjusted_rand_score(cut, result.labels[result.linkage_rows]) == 1
    assert render_texts(plot.consensus_heatmap(model, dendrogram=True))


def test_rough_regions_uses_the_given_coordinates():
    X = make_blobs(90, 5, random_state=0)[0]
    model = fastclust.RoughFuzzyCMeans(3, random_state=0).fit(X)
    ax = plot.rough_regions(model, X, coordinates=X[:, 3:] + 100)
    drawn = {tuple(point) for dots in ax.collections for point in dots.get_offsets().tolist()}
    assert set(map(tuple, (X[:, 3:] + 100).tolist())) <= drawn


def test_parameter_search_is_drawn_as_a_selection_is():
    X = make_blobs(200, centers=3, cluster_std=0.5, random_state=42)[0]
    search = fastclust.search_parameters(X, DBSCAN(), {"eps": [0.2, 1, 3]}, n_resamples=5)
    assert "eps" in plot.selection_scores(search).get_title()
    assert render_texts(plot.draw_cluster_tree(search))
