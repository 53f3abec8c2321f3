import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from fastclust._validation.labels import as_partition, check_cluster_count, encode_labels

BASE = np.random.default_rng(0).choice([3, 4, 7, 10, 25], 300)
WORDS = np.array([f"type {value}" for value in BASE])
BIG = [2**60 + int(value) for value in BASE]
FORMATS = {
    **{
        dtype: BASE.astype(dtype)
        for dtype in ["i1", "u1", "i2", "i4", "u8", ">i4", "f2", "f4", "f8", ">f8", "g", "O"]
    },
    "bool": BASE > 5,
    "negative": BASE - 8,
    "far apart": BASE * 10**15,
    "far apart int16": (BASE * 1000).astype(np.int16),
    "int64 limits": np.where(BASE > 5, 2**63 - 1, -(2**63)),
    "int64 top": 2**63 - 1 - BASE + 3,
    "uint64 across zero": (BASE - 8).astype(np.uint64),
    "signed zeros": np.where(BASE > 7, 1.5, np.where(BASE > 3, 0.0, -0.0)),
    "halves": BASE / 2,
    "negative floats": BASE - 8.0,
    "huge floats": BASE * 1e30,
    "float32 beyond its integers": (2**24 + 2 * BASE).astype(np.float32),
    "list with a float": [*BASE.tolist(), 3.5],
    "list beyond int64": [*BASE.tolist(), 2**63 + 1, 2**63 + 2],
    "strided": np.repeat(BASE, 2)[::2],
    "dates": BASE.astype("datetime64[D]"),
    "unicode": WORDS,
    "strided unicode": np.repeat(WORDS, 2)[::2],
    "bytes": WORDS.astype("S"),
    "variable strings": WORDS.astype("T"),
    "objects": WORDS.astype(object),
    "list": BASE.tolist(),
    "tuple of strings": tuple(WORDS.tolist()),
    "range": range(5, 50),
    "series": pd.Series(BASE, index=BASE[::-1]),
    "index": pd.Index(WORDS),
    "pandas strings": pd.Series(WORDS, dtype="string"),
    "nullable": pd.Series(BIG, dtype="Int64"),
    "categorical": pd.Categorical(BASE, categories=[25, 99, 3, 10, 7, 4]),
    "categorical series": pd.Series(WORDS, dtype="category"),
    "categorical index": pd.CategoricalIndex(WORDS),
    "polars": pl.Series(BIG),
    "polars bool": pl.Series(BASE > 5),
    "polars strings": pl.Series(WORDS),
    "polars categorical": pl.Series(WORDS, dtype=pl.Categorical),
    "polars enum": pl.Series(WORDS, dtype=pl.Enum(["unused", *np.unique(WORDS)[::-1]])),
    "arrow": pa.array(WORDS).dictionary_encode(),
}


@pytest.mark.parametrize("name", FORMATS)
def test_codes_follow_the_sorted_labels(name):
    labels = FORMATS[name]
    values = labels.to_pylist() if name == "arrow" else list(labels)
    expected = sorted(set(values))
    codes, classes = encode_labels(labels)
    assert list(classes) == expected
    assert codes.tolist() == [expected.index(value) for value in values]
    assert codes.dtype == np.intp and not codes.flags.writeable


@pytest.mark.parametrize("n_distinct", [1023, 1024, 1025, 100_000])
@pytest.mark.parametrize("dtype", ["i8", "f8", "U13"])
def test_the_hash_table_grows(n_distinct, dtype):
    labels = (np.random.default_rng(0).permutation(120_000) % n_distinct << 20).astype(dtype)
    classes, codes = np.unique(labels, return_inverse=True)
    encoded = encode_labels(labels)
    assert_array_equal(encoded.codes, codes)
    assert_array_equal(encoded.classes, classes)


def test_lists_that_numpy_would_change():
    assert encode_labels([2**63, 2**63 + 1, -1]).codes.tolist() == [1, 2, 0]
    for labels in (["b", -1, "a", "b"], [-1, "a", "b", -1]):
        assert as_partition(labels, 4, noise_label=-1).n_included == 4 - labels.count(-1)


@pytest.mark.parametrize(
    "labels",
    [
        [0, np.nan],
        [0, None],
        ["a", np.nan],
        [np.nan, "a"],
        np.array(["a", pd.NA], object),
        np.array(["2020", "NaT"], "datetime64[Y]"),
        np.ma.masked_equal([0, 1], 1),
        pd.Series([1, None], dtype="Int64"),
        pd.Series(["a", None]),
        pd.Categorical(["a", None]),
        pl.Series([1, None]),
        pl.Series(["a", None]),
    ],
)
def test_missing_labels_are_refused(labels):
    with pytest.raises(ValueError, match="Input y contains NaN"):
        as_partition(labels, 2)


def test_bad_shapes():
    with pytest.warns(DataConversionWarning):
        assert encode_labels(pd.DataFrame({"y": [5, 3]})).codes.tolist() == [1, 0]
    with pytest.raises(ValueError, match="should be a 1d array"):
        encode_labels([[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="must be an array-like"):
        encode_labels(None)
    with pytest.raises(ValueError, match=r"inconsistent numbers of samples: \[3, 2\]"):
        as_partition([0, 1], 3)
    with pytest.raises(ValueError, match="noise_label must be a single label"):
        as_partition([0, 1], 2, noise_label=[0, 1])


def test_noise_and_zero_weights_leave_rows_out():
    partition = as_partition([-1, 2, 2, 5, 9, 9], 6, [1, 0, 2, 0, 0.5, 1], noise_label=-1)
    assert partition.codes.tolist() == [-1, -1, 0, -1, 1, 1]
    assert partition.sizes.tolist() == [2, 1.5]
    assert partition.n_included == 3
    with pytest.raises(ValueError, match="Number of labels is 0"):
        check_cluster_count(as_partition([-1, -1], 2, noise_label=-1))
