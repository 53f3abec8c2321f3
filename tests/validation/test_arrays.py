import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.utils import check_array

from fastclust._validation.arrays import as_floats, as_numeric, read_row_block

X = np.random.default_rng(0).normal(size=(9, 4))
GOOD = {
    "floats": X.tolist(),
    "integers": [[1, 2**62], [-3, 4]],
    "booleans": (X > 0).tolist(),
    "tuples": ((1.5, 2), (3, True)),
    "a float after integers": [[1, 2], [3, 4.5]],
    "a number after booleans": [[True, False], [7, -1]],
    "beyond int64": [[1, 2**70]],
    "float32 rows": list(X.astype(np.float32)),
    "float32 values": [list(row) for row in X.astype(np.float32)],
    "missing": [[1.0, np.nan]],
    "frame": pd.DataFrame(X.astype(np.float32)),
    "mixed frame": pd.DataFrame({"a": [1, 2], "b": [0.5, 1], "c": [True, False]}),
    "nullable frame": pd.DataFrame({"a": [1, None], "b": [2, 3]}, dtype="Int64"),
    "polars": pl.DataFrame({"a": [1, None], "b": [0.5, 3]}),
}
BAD = {
    "flat": [1.0, 2.0],
    "no rows": [],
    "no features": [[], []],
    "ragged": [[1.0, 2.0], [3.0]],
    "a row that is a dict": [[1, 2], {3: 0, 4: 0}],
    "3-D": [[[1.0]], [[2.0]]],
    "text": [[1.0, "a"]],
    "complex": [[1.0, 2j]],
    "NumPy complex": [[1.0, np.complex128(2j)]],
    "an array as a value": [[1.0, np.ones(2)]],
    "empty frame": pd.DataFrame({"a": []}),
    "empty CSR": sparse.csr_array((0, 3)),
    "complex CSR": sparse.csr_array(X * 1j),
}


@pytest.mark.parametrize("name", GOOD)
def test_containers_are_read_as_sklearn_reads_them(name):
    expected = check_array(GOOD[name], ensure_all_finite=False)
    found = as_numeric(GOOD[name])
    assert_array_equal(as_floats(found), as_floats(expected), strict=True)
    assert (found.dtype == bool) == (expected.dtype == bool)


@pytest.mark.parametrize("name", BAD)
def test_bad_containers_raise_sklearns_error(name):
    with pytest.raises(ValueError) as expected:
        check_array(BAD[name], accept_sparse="csr")
    with pytest.raises(ValueError) as found:
        as_numeric(BAD[name], accept_sparse=True)
    assert str(found.value) == str(expected.value)


def test_a_sparse_frame_stays_sparse():
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    assert sparse.issparse(as_numeric(frame, accept_sparse=True))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1", "?", "f2", ">f8"])
def test_column_major_matrices_of_every_ragged_size(dtype):
    for size in range(2, 20):
        wide = np.random.default_rng(size).integers(-9, 99, (size, 4992 + size)).astype(dtype)
        for matrix in (wide, wide.T):
            assert_array_equal(as_floats(np.asfortranarray(matrix)), matrix)


def test_threads_convert_every_row():
    matrix = np.random.default_rng(0).integers(3, size=(70_003, 11))
    for given in (matrix, np.asfortranarray(matrix), sparse.csr_array(matrix)):
        assert_array_equal(read_row_block(given, slice(5, None), np.float64, 3), matrix[5:])


def test_a_sparse_matrix_with_duplicates_is_not_modified():
    given = sparse.csr_array(([1, 2, 3], [1, 0, 1], [0, 3]), (1, 2))
    assert as_floats(given).toarray().tolist() == [[2, 4]]
    assert given.data.tolist() == [1, 2, 3] and given.indices.tolist() == [1, 0, 1]


def test_clean_containers_import_no_sklearn():
    script = """
import sys, pandas, scipy.sparse
from fastclust._validation.arrays import as_numeric
for form in (list, pandas.DataFrame, scipy.sparse.csr_array):
    as_numeric(form([[1.0, 2.0]]), accept_sparse=True)
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
