import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from fastclust import ConsensusClustering, plot


@pytest.fixture(scope="module")
def model(blobs):
    return ConsensusClustering(range(2, 7), random_state=0).fit(blobs[0])


def axes():
    return Figure().subplots()


@pytest.mark.parametrize(("max_bins", "side"), [(500, 75), (20, 5)])
def test_heatmap_is_ordered_and_binned(model, max_bins, side):
    image = plot.consensus_heatmap(model, max_bins=max_bins, ax=axes()).images[0].get_array()
    assert_array_equal(image, np.kron(np.eye(4), np.ones((side, side))))


def test_curves_show_the_results(model):
    assert_array_equal(
        plot.consensus_cdf(model, ax=axes()).lines[3].get_ydata(), model.results_[5].cdf
    )
    line, chosen = plot.consensus_scores(model, "z", ax=axes()).lines
    assert_array_equal(line.get_ydata(), model.scores_["z"])
    assert chosen.get_xdata()[0] == 4


def test_tracking_keeps_a_cluster_in_its_colour(model):
    image = plot.cluster_tracking(model, ax=axes()).images[0].get_array()
    assert [len(np.unique(row, axis=0)) for row in image] == [2, 3, 4, 5, 6]
    assert (image[1] != image[2]).any(axis=1).sum() == 75


def test_names_are_drawn_as_typed(noisy):
    names = ["$5_off$", "01005", r"$\nonsense{$", *"abcdefghi"]
    model = ConsensusClustering(2, random_state=0).fit(pd.DataFrame(noisy[:12], names))
    figure = plot.consensus_overview(model, ax=Figure().subplots(2, 2))
    figure.savefig(io.BytesIO())
    for ax in figure.axes[0], figure.axes[3]:
        assert {label.get_text() for label in ax.get_xticklabels()} == set(names)


def test_bad_requests(model):
    with pytest.raises(ValueError, match="K=9 was not fitted"):
        plot.consensus_heatmap(model, 9, ax=axes())
    with pytest.raises(ValueError, match="No score is named"):
        plot.consensus_scores(model, "gap", ax=axes())
