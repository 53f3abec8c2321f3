"""Both implementations of ChunkedArray against NumPy."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastclust._validation.chunked import as_chunked_array

X = np.arange(3000.0).reshape(1000, 3)
CONTAINERS = {
    "c_order": X,
    "column_major": np.asfortranarray(X),
    "csr": sparse.csr_array(X),
    "dask": da.from_array(X, ((0, 301, 1, 0, 698), -1)),
}


@pytest.fixture(params=CONTAINERS)
def rows(request):
    chunked = as_chunked_array(CONTAINERS[request.param], 2, lambda n_features: 1e4)
    assert chunked.chunk_count > 1
    return chunked


def compute_row_sums(chunk, factors=1, offset=0):
    return chunk.X.sum(axis=1) * factors + offset


def add_column_sums(chunk, sums):
    sums += chunk.X.T @ chunk.weights


def cache_indices(chunk):
    chunk.cache = chunk.start + np.arange(chunk.X.shape[0])


def fill_row_sums(chunk, out):
    out[:] = compute_row_sums(chunk)


def test_map_passes_aligned_slices_in_row_order(rows):
    parts = rows.map(compute_row_sums, 5, aligned=(X[:, 0],))
    assert_array_equal(np.concatenate(list(parts)), X.sum(axis=1) * X[:, 0] + 5)


@pytest.mark.parametrize("max_accumulators", [1, 3, 100])
def test_reduce_visits_each_weighted_row_once(rows, max_accumulators):
    rows.weights = X[:, 1].copy()
    create_sums = partial(np.zeros, 3)
    sums = rows.reduce(add_column_sums, create_sums, sum, max_accumulators=max_accumulators)
    assert_array_equal(sums, X.T @ X[:, 1])


@pytest.mark.parametrize("indices", [[999, 0, 301, 302, 0, 300], []])
def test_take_accepts_unsorted_and_repeated_indices(rows, indices):
    assert_array_equal(rows.take(np.array(indices, int)), X[indices], strict=True)


def test_map_cached_receives_each_chunks_cache(rows):
    list(rows.map_and_cache(cache_indices))
    assert_array_equal(np.concatenate(list(rows.map_cached(np.add, 1))), np.arange(1, 1001))


def test_fill_returns_an_entry_per_row(rows):
    (sums,) = rows.gather(*rows.fill(fill_row_sums, [((), np.float64)]))
    assert_array_equal(sums, X.sum(axis=1))
