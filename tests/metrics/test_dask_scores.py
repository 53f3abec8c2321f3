import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastclust
from tests.samples import LABEL_SCORE_NAMES

TRACES = ["scatter_traces", "inertia_score", "calinski_harabasz_score", "davies_bouldin_score"]
UNEVEN = (0, 1, 250, 0, 49, *[10] * 10, 0)
rng = np.random.default_rng(0)
LABELS, OTHER = np.sort(rng.integers(-1, 5, 400))[::-1], rng.integers(7, size=400)
X = rng.normal(size=(400, 9)) + LABELS[:, None] + 1e9
OPTIONS = {"sample_weight": rng.integers(3, size=400), "noise_label": -1}


def make_chunked(array):
    return da.from_array(array, (UNEVEN, *array.shape[1:]))


@pytest.mark.parametrize("name", TRACES)
def test_traces_with_uneven_and_empty_chunks(name, on_cluster):
    score = getattr(fastclust, name)
    assert_allclose(score(make_chunked(X), LABELS), score(X, LABELS), rtol=1e-13)
    tiles, labels = da.from_array(X, (150, 4)), da.from_array(LABELS, 70)
    assert_allclose(score(tiles, labels, **OPTIONS), score(X, LABELS, **OPTIONS), rtol=1e-13)


@pytest.mark.parametrize(
    "name",
    LABEL_SCORE_NAMES,
)
def test_label_scores_with_uneven_and_empty_chunks(name, on_cluster):
    score, string_labels = getattr(fastclust, name), OTHER.astype(str)
    assert_array_equal(
        score(make_chunked(LABELS), da.from_array(string_labels, 99)), score(LABELS, string_labels)
    )
    assert_array_equal(
        score(LABELS, make_chunked(OTHER), **OPTIONS), score(LABELS, OTHER, **OPTIONS)
    )


def test_frames_and_chunks_of_unknown_size(on_cluster):
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=LABELS), npartitions=3)
    result = fastclust.scatter_traces(frame.drop(columns="y"), frame["y"])
    assert_allclose(result, fastclust.scatter_traces(X, LABELS), rtol=1e-13)
    assert fastclust.rand_score(frame["y"], OTHER) == fastclust.rand_score(LABELS, OTHER)
    included = OTHER > 2
    rows = da.from_array(X, (99, 9))[da.from_array(included, 99)]
    expected = fastclust.scatter_traces(X[included], LABELS[included])
    assert_allclose(fastclust.scatter_traces(rows, LABELS[included]), expected, rtol=1e-13)
    assert np.isnan(rows.shape[0])  # The input is unchanged.


def test_huge_values_are_rescaled(on_cluster):
    result = fastclust.davies_bouldin_score(make_chunked(X) * 2.0**600, LABELS)
    assert_allclose(result, fastclust.davies_bouldin_score(X, LABELS), rtol=1e-13)


def test_bad_input(on_cluster):
    with pytest.raises(ValueError, match="Input X contains NaN"):
        fastclust.inertia_score(make_chunked(np.where(OTHER[:, None] == 3, np.nan, X)), LABELS)
    with pytest.raises(ValueError, match="Expected 2D array"):
        fastclust.inertia_score(make_chunked(LABELS), LABELS)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        fastclust.rand_score(make_chunked(LABELS), OTHER[1:])
    with pytest.raises(ValueError, match="labels_pred must be 1D"):
        fastclust.rand_score(LABELS, make_chunked(X))
    with pytest.raises(ValueError, match="contains NaN"):
        fastclust.rand_score(LABELS, make_chunked(np.where(OTHER == 3, np.nan, OTHER)))


def test_client_setting_selects_scheduler(client):
    local = os.getpid()
    other_client = make_chunked(X).map_blocks(lambda chunk: chunk * (os.getpid() != local))
    assert fastclust.inertia_score(other_client, LABELS) == 0
    with fastclust.config_context(client=client):
        result = fastclust.inertia_score(other_client, LABELS)
    assert_allclose(result, fastclust.inertia_score(X, LABELS), rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "data"), [("calinski_harabasz_score", X), ("adjusted_rand_score", OTHER)]
)
def test_score_survives_worker_exit(name, data, on_cluster, tmp_path):
    marker, score = tmp_path / "killed", getattr(fastclust, name)

    def kill_once(chunk, block_id=None):
        if block_id[0] == 7 and not marker.exists():
            marker.touch()
            os._exit(1)
        return chunk

    failing_array = make_chunked(data).map_blocks(kill_once, meta=data[:0])
    assert_array_equal(score(failing_array, LABELS), score(make_chunked(data), LABELS))
    assert marker.exists()
    on_cluster.wait_for_workers(2, timeout=60)


def test_an_array_four_times_the_workers_memory(new_client):
    limit, height, width = 500e6, 8192, 256
    n_chunks = int(4 * 2 * limit / (height * width * 8)) + 1
    chunk = np.repeat([0.0, 1, 4, 5], height // 4)[:, None]
    make = dask.delayed(np.tile, pure=False)
    parts = [make(chunk, (1, width)) for _ in range(n_chunks)]
    huge = da.concatenate([da.from_delayed(part, (height, width), float) for part in parts])
    labels = np.tile(chunk[:, 0] > 2, n_chunks)
    with new_client(memory_limit=limit) as client, fastclust.config_context(client=client):
        workers = client.run(os.getpid)
        assert fastclust.calinski_harabasz_score(huge, labels) == 16 * (len(huge) - 2)
        assert client.run(os.getpid) == workers
