import datetime
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust
from fastclust._distances import streamed
from fastclust._distances.encoding import encode_new_samples, encode_samples
from tests.reference import distances as reference

DAISY = Path(__file__).parent / "daisy"
GRADES = ["none", "low", "medium", "high", "extreme"]


def compute_gower(X, Y=None):
    return fastclust.pairwise_distances(X, Y, "gower")


def make_rows(n_rows, missing_fraction=0.15, seed=0):
    """Rows of Python values, and the columns' ranges for the reference."""
    rng = np.random.default_rng(seed)
    columns = [
        rng.choice(["a", "b", "c"], n_rows).tolist(),
        (rng.normal(size=n_rows) + 1e6).tolist(),
        (rng.random(n_rows) < 0.5).tolist(),
        rng.integers(-5, 50, n_rows).tolist(),
    ]
    for column in columns[:3]:
        for index in np.flatnonzero(rng.random(n_rows) < missing_fraction):
            column[index] = None
    ranges = [None, np.ptp([v for v in columns[1] if v is not None]), None, np.ptp(columns[3])]
    return [list(row) for row in zip(*columns, strict=True)], ranges


def read_pandas_fixture():
    dtypes = {"region": "category", "grade": pd.CategoricalDtype(GRADES, ordered=True)}
    return pd.read_csv(DAISY / "table.csv", dtype=dtypes)


def read_polars_fixture():
    dtypes = {"region": pl.Categorical, "grade": pl.Enum(GRADES)}
    return pl.read_csv(DAISY / "table.csv", null_values="NA", schema_overrides=dtypes)


@pytest.mark.parametrize(
    "read",
    [read_pandas_fixture, lambda: read_pandas_fixture().convert_dtypes(), read_polars_fixture],
)
def test_gower_equals_daisy(read):
    expected = np.loadtxt(DAISY / "distances.csv", delimiter=",")
    assert_allclose(compute_gower(read()), expected, rtol=1e-13)


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda rows: np.array(rows, object),
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows, dtype=object),
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: pa.table(pl.DataFrame(rows, orient="row")),
    ],
)
def test_containers_match_the_definition(convert, missing_fraction):
    rows, ranges = make_rows(70, missing_fraction)
    expected = reference.gower(rows, rows, ranges)
    assert_allclose(compute_gower(convert(rows)), expected, atol=1e-15)
    X, Y = convert(rows[:40]), convert(rows[40:])
    assert_allclose(compute_gower(X, Y), expected[:40, 40:], atol=1e-15)
    minima = fastclust.pairwise_distances_argmin_min(X, Y, metric="gower")[1]
    assert_allclose(minima, expected[:40, 40:].min(axis=1), atol=1e-15)


def test_streamed_and_chunked_rows_use_the_ranges_of_all_rows(monkeypatch):
    monkeypatch.setattr(streamed, "_BLOCK_VALUES", 500)
    rows, ranges = make_rows(600)
    expected = reference.gower(rows, rows[:3], ranges)
    assert_allclose(compute_gower(rows, rows[:3]), expected, atol=1e-15)
    blocks = fastclust.pairwise_distances_chunked(
        rows, rows[:3], metric="gower", working_memory=0.002
    )
    assert_allclose(np.vstack(list(blocks)), expected, atol=1e-15)


def test_scores_equal_those_of_the_matrix():
    rows, ranges = make_rows(90)
    X, labels = pd.DataFrame(rows), np.arange(90) % 3
    D = reference.gower(rows, rows, ranges)
    expected = reference.silhouettes(D, labels)
    assert_allclose(fastclust.silhouette_samples(X, labels, metric="gower"), expected, atol=1e-13)
    assert_allclose(fastclust.silhouette_score(X, labels, metric="gower"), expected.mean())
    assert_allclose(fastclust.dunn_score(X, labels, metric="gower"), reference.dunn(D, labels))
    assert_allclose(fastclust.evaluate(X, labels, metric="gower")["silhouette"], expected.mean())
    estimate = fastclust.silhouette_estimate(X, labels, metric="gower", tol=1e-9, random_state=0)
    assert_allclose(estimate[0], expected.mean())


def test_new_rows_use_the_training_ranges_and_categories():
    train = pd.DataFrame({"age": [20, 30, 60], "city": ["Oslo", "Rome", None]})
    X, metric, encoding = encode_samples(train, "gower")
    assert b"fastclust" not in pickle.dumps(encoding)
    new = pl.DataFrame({"city": ["Rome", "Lima", None], "age": [140, 20, None]})
    D = fastclust.pairwise_distances(encode_new_samples(new, encoding), X, metric)
    assert_allclose(D, [[2, 1.375, 2], [0.5, 0.625, 1], [np.nan] * 3])
    assert_allclose(fastclust.pairwise_distances(X[:2, :1], metric=metric)[0, 1], 0.25)


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_times_are_numbers(frame_type):
    days = [datetime.datetime(2020, 1, day) for day in (1, 2, 5)]
    durations = [day - days[0] for day in days]
    frame = frame_type({"day": [*days, None], "duration": [*durations, durations[2]]})
    assert_allclose(compute_gower(frame)[0], [0, 0.25, 1, 1])


def test_date_objects_are_numbers():
    days = [datetime.date(2020, 1, day) for day in (1, 2, 5)]
    assert_allclose(compute_gower(pd.DataFrame({"day": days}))[0], [0, 0.25, 1])


def test_scorer_samples_a_mixed_table():
    X, labels = pd.DataFrame(make_rows(60)[0]), np.arange(60) % 3
    model = SimpleNamespace(predict=lambda X: labels)
    options = {"metric": "gower", "sample_size": 30, "random_state": 0}
    expected = fastclust.silhouette_score(X, labels, **options)
    assert_allclose(fastclust.cluster_scorer("silhouette", **options)(model, X), expected)


def test_extreme_ranges_and_masked_values():
    X = np.ma.masked_equal([[-1e308, 0], [0, 1e-320], [1e308, 5]], 5)
    assert_allclose(compute_gower(X)[0], [0, 0.75, 1])


def test_rows_that_share_no_column_are_skipped_by_argmin():
    X, Y = [[1.0, None]] * 40, [[None, "a"], [5.0, "a"], [0.0, None]]
    assert_allclose(compute_gower(X, Y)[0], [np.nan, 0.8, 0.2])
    assert_array_equal(fastclust.pairwise_distances_argmin(X, Y, metric="gower"), 2)


@pytest.mark.parametrize(
    ("X", "Y", "error", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), None, ValueError, "Column 'a' contains infinity"),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), ValueError, "Expected the columns"),
        ([[1]], [["a"]], ValueError, "Column 0 is numeric in one table"),
        ([["a"]], [[1.5, 2]], ValueError, "Incompatible dimension"),
        (pl.DataFrame({"a": [[1], [2]]}), None, TypeError, "expected scalar values"),
        (sparse.eye_array(3), None, TypeError, "requires dense input"),
        ([1, 2], None, ValueError, "Expected 2D array"),
        (
            pl.DataFrame({"a": ["low"]}, schema={"a": pl.Enum(GRADES)}),
            [["top"]],
            ValueError,
            "'top', which is not one of its ordered categories",
        ),
    ],
)
def test_invalid_input(X, Y, error, message):
    with pytest.raises(error, match=message):
        compute_gower(X, Y)
