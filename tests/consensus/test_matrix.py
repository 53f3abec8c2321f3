import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust.cluster._labels import get_label_dtype
from fastclust.consensus import consensus_matrix, pac_score, sharpness_score
from fastclust.consensus._bits import pack_label_bits
from fastclust.consensus._pairs import (
    allocate_distances,
    compute_exact_histogram,
    compute_histogram,
)
from tests.reference import consensus as reference

SHAPES = [(1, 2, 1), (3, 9, 2), (64, 17, 4), (65, 70, 5), (130, 33, 128), (10, 530, 300)]


def draw_resample_labels(n_runs, n, k):
    resample_labels = np.random.default_rng(n).integers(-2, k, (n_runs, n))
    resample_labels[0, :2] = k - 1
    return resample_labels.astype(get_label_dtype(k))


@pytest.mark.parametrize("shape", SHAPES)
def test_matrix_matches_the_definition(shape):
    resample_labels = draw_resample_labels(*shape)
    assert_array_equal(
        consensus_matrix(resample_labels, drawn=resample_labels > -2),
        reference.matrix(resample_labels),
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_histograms_match_the_definition(shape):
    resample_labels, n = draw_resample_labels(*shape), shape[1]
    bits, expected = pack_label_bits(resample_labels, None), reference.pair_scores(resample_labels)
    distances = allocate_distances(n)
    every_pair = np.column_stack(np.triu_indices(n, 1))
    for histogram in (
        compute_exact_histogram(bits, None, distances),
        compute_histogram(bits, every_pair, None),
    ):
        assert_array_equal(histogram.compute_cdf(), expected["cdf"])
        for name in "pac", "sharpness", "area":
            assert histogram.compute_scores()[name] == pytest.approx(expected[name], abs=1e-12)
    is_off_diagonal = ~np.eye(n, dtype=bool)
    assert_allclose(
        distances[:n, :n][is_off_diagonal],
        1 - reference.matrix(resample_labels)[is_off_diagonal],
        atol=1e-7,
    )


def test_labels_of_any_type():
    expected = consensus_matrix([[0, 0, 1, -1, -1], [0, 1, 1, 0, 0]])
    assert expected[3, 4] == 0.5
    names = [["$5_off$", "$5_off$", "01005", -1, -1], ["1005", "01005", "01005", "1005", "1005"]]
    huge = [[2**60, 2**60, 2**60 + 1, -1, -1], [-7, 3, 3, -7, -7]]
    for labelings in names, pd.DataFrame(names), huge:
        assert_array_equal(consensus_matrix(labelings), expected)


def test_unsampled_labels_may_be_missing():
    labelings = np.array([[0, 0, np.nan], [np.nan] * 3, [np.nan, 1, 2]])
    assert_array_equal(consensus_matrix(labelings, drawn=labelings >= 0)[0], [1, 1, 0])
    with pytest.raises(ValueError, match="NaN"):
        consensus_matrix(labelings)


def test_scores_use_only_pairs_and_a_half_open_range():
    M = [[1, 0.1, 0.9], [0.1, 1, 0.5], [0.9, 0.5, 1]]
    assert pac_score(M) == 2 / 3
    assert pac_score(M, 0, 0.4) == 1 / 3
    assert sharpness_score(M) == pytest.approx(1.28 / 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_scores_read_only_above_the_diagonal(dtype, order):
    tenths = np.random.default_rng(0).integers(11, size=(131, 131))
    M = np.array(tenths / 10, dtype, order=order)
    M[np.tril_indices(131)] = np.nan
    above = tenths[np.triu_indices(131, 1)]
    assert pac_score(M) == np.mean((above > 1) & (above <= 9))
    assert sharpness_score(M) == pytest.approx(np.mean((above / 5 - 1) ** 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: consensus_matrix([0, 1]), "shape"),
        (lambda: consensus_matrix([[0, 1]], drawn=[[True]]), "mask"),
        (lambda: pac_score(np.ones((2, 3))), "square"),
        (lambda: pac_score(np.eye(2), 0.9, 0.1), "lower < upper"),
        (lambda: sharpness_score(np.full((2, 2), np.nan)), r"\[0, 1\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_matrix_that_cannot_fit_fails_at_once():
    with pytest.raises(MemoryError, match="GiB"):
        consensus_matrix(np.zeros((1, 2_000_000), np.int8))
