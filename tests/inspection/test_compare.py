from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from fastclust import compare_clusterings


@pytest.mark.parametrize("seed", range(6))
def test_matches_definitions(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.choice(list("pqrs"), 40), 10 * rng.integers(2 + seed % 4, size=40)
    result = compare_clusterings(a, b)
    partners = [*np.unique(b), *[None] * 4]
    best = max(
        sum(np.sum((a == x) & (b == y)) for x, y in zip("pqrs", choice, strict=True))
        for choice in set(permutations(partners, 4))
    )
    agrees = np.array([result.mapping.get(x) == y for x, y in zip(a, b, strict=True)])
    assert agrees.sum() == best == round(40 * result.accuracy)
    assert len(set(result.mapping.values())) == len(result.mapping)
    assert_allclose(result.retention["retention"], [agrees[a == x].mean() for x in "pqrs"])
    expected = [
        np.sum((a == x) & (b == y)) / max(np.sum(a == x), np.sum(b == y))
        for x, y in zip(a, b, strict=True)
    ]
    assert_allclose(result.sample_similarity, expected)
    assert result.adjusted_rand == pytest.approx(adjusted_rand_score(a, b))
    table = result.to_frame("transitions").pivot(index="label_a", columns="label_b", values="count")
    assert_array_equal(table.fillna(0), pd.crosstab(a, b))


def test_many_clusters_are_matched():
    a = np.arange(6000) // 2
    permutation = np.random.default_rng(0).permutation(3000)
    assert compare_clusterings(a, permutation[a]).mapping == dict(enumerate(permutation))


def test_series_are_joined_on_their_index():
    a = pd.Series(list("xxyyz"), pd.Index(list("edcba"), name="customer"))
    b = pd.Series([7, 7, 5, 5, 5], list("bcdef"), dtype="category")
    result = compare_clusterings(a, b)
    assert result.mapping == {"x": 5, "y": 7}
    assert (list(result.only_in_a), list(result.only_in_b)) == (["a"], ["f"])
    pd.testing.assert_index_equal(result.to_frame("sample_similarity").index, a.index[:4])
    frame = result.to_frame("sample_similarity", backend="polars")
    assert frame.to_dict(as_series=False) == {
        "customer": list("edcb"),
        "sample_similarity": [1] * 4,
    }
    assert "Only in labels_b: 1 rows" in str(result)


def test_unmatched_label_converts_to_polars():
    result = compare_clusterings(pl.Series(["u", "u", "<v>"]), [0, 0, 0])
    assert result.to_frame("retention", "polars")["label_b"].to_list() == [None, 0]
    assert "&lt;v&gt;" in result._repr_html_()


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([0, 1], [0], "inconsistent"),
        ([], [], "empty"),
        (pd.Series([0, 1], [5, 5]), pd.Series([0, 1]), "repeats"),
        (pd.Series([0, 1], [5, 6]), pd.Series([0, 1]), "share no index"),
    ],
)
def test_invalid_labelings(a, b, message):
    with pytest.raises(ValueError, match=message):
        compare_clusterings(a, b)
