import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from fastclust import FuzzyCMeans, RoughFuzzyCMeans
from fastclust.plot import rough_regions
from tests.fuzzy.models import IRIS


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("d", [1, 2, 4])
def test_every_row_is_drawn_in_its_region(d):
    X = IRIS[:, :d]
    model = RoughFuzzyCMeans(3, random_state=0).fit(X)
    drawn = [len(points.get_offsets()) for points in rough_regions(model, X).collections]
    assert drawn == [model.lower_.sum(), model.boundary_.any(axis=1).sum(), 3]


@pytest.mark.parametrize("scale", [1, 1e160])
def test_many_features_are_projected(scale):
    model = RoughFuzzyCMeans(3, random_state=0).fit(IRIS * scale)
    ax = rough_regions(model, IRIS * scale)
    expected = PCA(2).fit(IRIS).transform(model.cluster_centers_ / scale)
    assert_allclose(pdist(np.asarray(ax.collections[-1].get_offsets()) / scale), pdist(expected))
    assert "92%" in ax.get_xlabel()


def test_names_are_kept_as_typed():
    frame = pd.DataFrame(IRIS[:, :2], columns=["$5_off$", "01005"])
    ax = plt.subplots()[1]
    assert rough_regions(RoughFuzzyCMeans(2).fit(frame), frame, ax) is ax
    ax.figure.canvas.draw()
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(frame)


def test_a_model_without_regions_is_refused():
    with pytest.raises(TypeError, match="RoughCMeans"):
        rough_regions(FuzzyCMeans(3).fit(IRIS), IRIS)
