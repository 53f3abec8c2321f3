"""Fitted attributes and memberships as frames."""

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastclust import FuzzyCMeans, RoughFuzzyCMeans
from tests.fuzzy.models import IRIS, IRIS_START

INDEX = pd.MultiIndex.from_product([list("abc"), range(50)], names=["site", "plant"])
FRAME = pd.DataFrame(IRIS, INDEX, list("wxyz"))


@pytest.mark.parametrize("attribute", ["labels_", "membership_", "lower_", "boundary_"])
def test_sample_attributes_have_the_fitted_index(attribute):
    model = RoughFuzzyCMeans(3, init=IRIS_START).fit(FRAME)
    frame = model.to_frame(attribute)
    pd.testing.assert_index_equal(frame.index, INDEX)
    assert_array_equal(frame.to_numpy().squeeze(), getattr(model, attribute), strict=True)
    assert model.to_frame(attribute, "polars").columns[:2] == ["site", "plant"]


def test_centers_have_the_fitted_columns():
    model = FuzzyCMeans(3, init=IRIS_START).fit(FRAME)
    expected = pd.DataFrame(model.cluster_centers_, columns=FRAME.columns).rename_axis("cluster")
    pd.testing.assert_frame_equal(model.to_frame("cluster_centers_"), expected)


def test_refit_on_an_array_discards_the_names():
    model = FuzzyCMeans(3, init=IRIS_START).fit(FRAME).fit(IRIS[:100])
    pd.testing.assert_frame_equal(model.to_frame("membership_"), pd.DataFrame(model.membership_))
    assert vars(model).keys() == vars(FuzzyCMeans(3, init=IRIS_START).fit(IRIS)).keys()


def test_set_output_applies_to_predict_proba():
    model = FuzzyCMeans(3, init=IRIS_START).fit(FRAME)
    expected = pd.DataFrame(model.predict_proba(FRAME), INDEX, model.get_feature_names_out())
    result = model.set_output(transform="pandas").predict_proba(FRAME)
    pd.testing.assert_frame_equal(result, expected)
    assert isinstance(model.set_output(transform="polars").predict_proba(FRAME), pl.DataFrame)
