import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_samples

from fastclust import plot, select_k

X, LABELS = make_blobs(500, centers=4, random_state=1)


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def result():
    return select_k(X, range(1, 7), n_references=3, random_state=0)


def test_one_score_keeps_its_units_and_marks_its_optima(result, ax):
    assert plot.selection_scores(result, ax, scores="silhouette") is ax
    curve, best, others = ax.lines[:3]
    np.testing.assert_array_equal(curve.get_ydata().astype(float), result.scores["silhouette"])
    assert (best.get_xdata().tolist(), others.get_xdata().tolist()) == ([2], [4])


def test_unbounded_scores_are_drawn_as_ratios_to_their_best(result, ax):
    plot.selection_scores(result, ax)
    assert len(ax.get_legend().texts) == 7  # Five scores and two markers.
    stars = [line.get_ydata().tolist() for line in ax.lines if line.get_marker() == "*"]
    assert stars[:3] == [[np.nanmax(result.scores["silhouette"])], [1], [1]]


def test_undefined_and_infinite_scores_are_left_out(ax):
    plot.selection_scores(select_k(np.repeat([[0.0], [1.0]], 5, axis=0), [1, 2, 3]), ax)
    assert ax.get_title() == "K=2 by silhouette"


def test_an_unknown_score_is_refused(result):
    with pytest.raises(ValueError, match="must be among"):
        plot.selection_scores(result, scores="pac")


def test_diagram_draws_sorted_values_under_names_as_typed(ax):
    names = np.array(["$5_off$", "01005", "b", "noise"])[LABELS]
    plot.silhouette_diagram(X, names, metric="cityblock", noise_label="noise", ax=ax)
    kept = LABELS < 3
    values = silhouette_samples(X[kept], LABELS[kept], metric="cityblock")
    assert len(ax.patches) == 3
    for label, patch in enumerate(ax.patches):
        expected = np.sort(values[LABELS[kept] == label])[::-1]
        np.testing.assert_allclose(patch.get_data().values, expected, atol=1e-12)
    ticks = ax.get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["$5_off$ (125)", "01005 (125)", "b (125)"]
    assert not any(tick.get_parse_math() for tick in ticks)
