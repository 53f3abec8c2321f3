"""The cluster tree, transitions and profiles."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust import ConsensusClustering, compare_clusterings, describe_clusters, plot, select_k
from tests.plot.checks import LONG_NAMES, assert_no_overlap, get_texts, render_texts

LABELINGS = {"coarse": [0, 0, 0, 0, 1, 1], "fine": [0, 0, 0, 1, 2, -1]}
LABELS = np.arange(25).repeat([200] + [6] * 24)


@pytest.mark.parametrize(
    "convert", [dict, pd.DataFrame, pl.DataFrame, lambda table: np.array([*table.values()])]
)
def test_tree_joins_clusters_that_share_rows(convert):
    ax = plot.draw_cluster_tree(convert(LABELINGS), noise_label=-1)
    edges, nodes = ax.collections
    assert_allclose(nodes.get_array(), [3 / 4, 1 / 2, 3 / 4, 1 / 4, 1 / 2])
    assert_array_equal(edges.get_segments(), nodes.get_offsets()[[[0, 2], [0, 3], [1, 4]]])


def test_tree_of_a_result_shows_its_stability(blobs):
    model = ConsensusClustering([2, 4, 5], n_resamples=10, random_state=0).fit(blobs[0])
    expected = np.concatenate([result.cluster_stability for result in model.results_.values()])
    assert_allclose(plot.draw_cluster_tree(model).collections[-1].get_array(), expected)
    ax = plot.draw_cluster_tree(select_k(blobs[0], [1, 2, 4], random_state=0))
    assert get_texts(ax.get_xticklabels()) == ["1", "2", "4"]


def test_tree_of_nested_labelings_has_no_crossing_or_overlap():
    labels = np.random.default_rng(0).permutation(25)[LABELS]
    ax = plot.draw_cluster_tree({LONG_NAMES[0]: LABELS % 5, "fine": LONG_NAMES[labels]})
    assert render_texts(ax) >= set(LONG_NAMES)
    assert_no_overlap(ax.texts)
    ends = np.array(sorted(edge[:, 1].tolist() for edge in ax.collections[0].get_segments()))
    assert (np.diff(ends[:, 1]) > 0).all()


def test_tree_accepts_a_labeling_of_only_noise():
    ax = plot.draw_cluster_tree([[-1, -1, -1], [0, 0, 1]], noise_label=-1)
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == [1, 1]


def test_invalid_labelings_raise():
    with pytest.raises(ValueError, match="2 labelings or more; got 1"):
        plot.draw_cluster_tree({"a": [0, 1]})
    with pytest.raises(ValueError, match="inconsistent numbers"):
        plot.draw_cluster_tree([[0, 1], [0, 1, 1]])
    with pytest.raises(ValueError, match=r"stability\['fine'\] must have 4 values"):
        plot.draw_cluster_tree(LABELINGS, stability={"coarse": [1, 1], "fine": [1]})


def test_ribbons_join_their_clusters_with_the_width_of_their_counts():
    ax = plot.draw_transitions(compare_clusterings([*"aaaaabb"], [1, 1, 1, 1, 0, 0, 0]))
    assert get_texts(ax.child_axes[0].get_yticklabels()) == ["1 (4)", "0 (3)"]
    tops = [bar.get_y() for bar in ax.patches]
    ribbons = [path.vertices[:-1, 1] for path in ax.collections[0].get_paths()]
    expected = [(tops[0], tops[2], 4), (tops[1], tops[3] + 1, 2), (tops[0] + 4, tops[3], 1)]
    assert_allclose([(y[0], y[len(y) // 2 - 1], y[-1] - y[0]) for y in ribbons], expected)


def test_transitions_label_25_clusters_and_count_unmatched_rows():
    a = pd.Series(LONG_NAMES[LABELS])
    ax = plot.draw_transitions(compare_clusterings(a, a[3:]), titles=LONG_NAMES[:2])
    assert f"Left out: 3 rows only in {LONG_NAMES[0]}" in render_texts(ax)
    for side in ax, ax.child_axes[0]:
        assert len(side.get_yticklabels()) == 25
        assert_no_overlap(side.get_yticklabels())


def test_profile_heatmap_shows_each_clusters_marker():
    X = np.random.default_rng(0).normal(size=(len(LABELS), 60))
    X[np.arange(len(X)), LABELS] += 9
    frame = pd.DataFrame(X, columns=[*LONG_NAMES, *map(str, range(35))])
    description = describe_clusters(frame, LONG_NAMES[LABELS])
    ax = plot.draw_cluster_profiles(description, n_features=25)
    assert "Top 25 of 60 features" in render_texts(ax)
    assert get_texts(ax.get_yticklabels()) == LONG_NAMES.tolist()
    assert_no_overlap(ax.get_xticklabels() + ax.get_yticklabels())
    image = ax.images[0].get_array()
    assert_allclose(image.diagonal(), description.profile["effect"][::60])
    direct = plot.draw_cluster_profiles(frame, LABELS, n_features=25)
    assert_allclose(direct.images[0].get_array(), image)


def test_profile_lines_are_ordered_by_membership_on_the_time_axis():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=[0, 2, 24])
    memberships = [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8], [0.7, 0.3]]
    panel = plot.draw_cluster_profiles(frame, memberships).child_axes[0]
    expected = [np.c_[[0, 2, 24], frame.iloc[row]] for row in (1, 3, 0)]
    assert_allclose(panel.collections[0].get_segments(), expected)
    assert len(np.unique(panel.collections[0].get_colors(), axis=0)) == 3
    assert_allclose(panel.lines[0].get_ydata(), [4, 5, 6])


def test_profile_lines_exclude_noise_and_have_literal_titles():
    names = np.array(["noise", *LONG_NAMES[:2]]).repeat(2)
    ax = plot.draw_cluster_profiles(np.eye(6), names, kind="lines", noise_label="noise")
    render_texts(ax)
    titles = [panel.get_title().replace("\n", " ") for panel in ax.child_axes]
    assert titles == [f"{name} (2)" for name in LONG_NAMES[:2]]
