import os
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust import FuzzyCMeans, RoughFuzzyCMeans, config_context
from fastclust._execution import dask_chunks
from tests.fuzzy.models import every_model, make_overlapping_blobs

UNEVEN = (0, 301, 1, 0, 198, 0)


def assert_same_fit(result, expected, error=1e-10):
    assert result.n_iter_ == expected.n_iter_
    for name in (name for name in vars(expected) if name.endswith("_")):
        actual_value, expected_value = (
            np.asarray(getattr(result, name)),
            np.asarray(getattr(expected, name)),
        )
        assert_allclose(
            actual_value, expected_value, rtol=error, atol=error, strict=True, err_msg=name
        )


@every_model
@pytest.mark.parametrize("weighted", [False, True])
def test_uneven_and_empty_chunks_give_the_local_fit(create_model, weighted):
    X = make_overlapping_blobs(500, 5, 3)[0]
    weights = np.random.default_rng(0).integers(3, size=500) if weighted else None
    settings = {"n_init": 2, "tol": 0.02, "random_state": 0}
    result = create_model(3, **settings).fit(da.from_array(X, (UNEVEN, -1)), sample_weight=weights)
    assert_same_fit(result, create_model(3, **settings).fit(X, sample_weight=weights))


@pytest.mark.parametrize(
    "X",
    [
        (make_overlapping_blobs(500, 4, 3)[0] * scale + offset)
        for scale, offset in [(1, 1e9), (1e160, 0)]
    ]
    + [
        (make_overlapping_blobs(500, 4, 3)[0] * 9).astype(dtype) for dtype in (np.int16, np.float32)
    ],
)
def test_offsets_scales_dtypes_and_split_columns(X):
    settings = {"n_init": 1, "max_iter": 3, "tol": 0, "random_state": 0}
    result = FuzzyCMeans(3, **settings).fit(da.from_array(X, (UNEVEN, 3)))
    assert_same_fit(result, FuzzyCMeans(3, **settings).fit(X), error=1e-5)


def test_new_rows():
    X, start = make_overlapping_blobs(500, 5, 3)
    model, chunked = RoughFuzzyCMeans(3, init=start).fit(X), da.from_array(X, (UNEVEN, -1))
    for name in ("predict", "predict_proba", "transform", "predict_regions", "score"):
        assert_allclose(np.asarray(getattr(model, name)(chunked)), getattr(model, name)(X))


def test_nan_raises():
    X = make_overlapping_blobs(500, 5, 3)[0]
    X[400, 1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        FuzzyCMeans(3).fit(da.from_array(X, (UNEVEN, -1)))


def test_a_cluster_gives_the_local_fit_without_gathering_x(client, monkeypatch):
    X = make_overlapping_blobs(40_000, 24, 3)[0]
    weights, received = np.random.default_rng(0).random(len(X)), []

    def compute(tasks, original=dask_chunks.compute_dask_tasks):
        results = original(tasks)
        received.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(dask_chunks, "compute_dask_tasks", compute)
    settings = {"m": 1.5, "n_init": 1, "max_iter": 3, "tol": 0, "random_state": 0}
    chunked = client.persist(da.from_array(X, ((0, 25_000, 3, 0, 14_997), -1)))
    with config_context(client=client):
        result = RoughFuzzyCMeans(3, **settings).fit(chunked, sample_weight=weights)
    assert max(received) < X.nbytes / 8
    assert isinstance(result.labels_, np.ndarray) and isinstance(result.lower_, da.Array)
    expected = RoughFuzzyCMeans(3, **settings).fit(X, sample_weight=weights)
    assert_allclose(result.cluster_centers_, expected.cluster_centers_, atol=1e-10)
    assert_array_equal(client.compute(result.lower_).result(), expected.lower_)


def test_fit_survives_worker_exit(client, tmp_path):
    X, start = make_overlapping_blobs(500, 5, 3)
    weights, reads = np.random.default_rng(0).random(len(X)), tmp_path / "reads"

    def exit_in_second_iteration(chunk):
        if len(chunk) == 198:
            with reads.open("a") as log:
                log.write(".")
            if len(reads.read_text()) == 4:
                os._exit(1)
        return chunk

    failing_array = da.from_array(X, (UNEVEN, -1)).map_blocks(exit_in_second_iteration, meta=X[:0])
    settings = {"init": start, "max_iter": 3, "tol": 0}
    with config_context(client=client):
        result = RoughFuzzyCMeans(3, **settings).fit(failing_array, sample_weight=weights)
    assert len(reads.read_text()) > 4
    assert_same_fit(result, RoughFuzzyCMeans(3, **settings).fit(X, sample_weight=weights))
    client.wait_for_workers(2, timeout=60)


def test_reordered_frame_columns_raise_the_feature_name_error():
    frame = pd.DataFrame(make_overlapping_blobs(60, 3, 3)[0], columns=list("abc"))
    chunked = dd.from_pandas(frame, npartitions=2)
    for training_frame in (frame, chunked):
        model = FuzzyCMeans(3, n_init=1, tol=0.1).fit(training_frame)
        assert_array_equal(model.predict(chunked), model.labels_)
        with pytest.raises(ValueError, match="same order"):
            model.predict(chunked[list("cba")])
