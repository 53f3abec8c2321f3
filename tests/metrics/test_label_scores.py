import inspect
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.metrics.cluster as expected_parameters
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from fastclust.metrics import cluster as ours
from fastclust.metrics._supervised import contingency_table as table_module
from fastclust.metrics._supervised import formulas as formulas_module
from tests.reference import label_scores as reference
from tests.samples import LABEL_SCORE_NAMES

pytestmark = pytest.mark.filterwarnings("error")

SHARED = [name for name in LABEL_SCORE_NAMES if hasattr(expected_parameters, name)]
SCORES = [getattr(ours, name) for name in LABEL_SCORE_NAMES if name != "contingency_matrix"]
COUNT_PAIRS = [
    ours.adjusted_mutual_info_score,
    ours.adjusted_rand_score,
    ours.fowlkes_mallows_score,
    ours.pair_confusion_matrix,
    ours.rand_score,
]
AVERAGES = ["min", "geometric", "arithmetic", "max"]
every_score = pytest.mark.parametrize("score", SCORES)


def make_labels(n=400, height=6, width=9, seed=0):
    rng = np.random.default_rng(seed)
    a = (height * rng.random(n) ** 2).astype(int)
    return a, np.where(rng.random(n) < 0.6, a % width, rng.integers(width, size=n))


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (9, 1, 4), (9, 4, 1), (30, 3, 2), (500, 7, 20), (900, 400, 300)]
)
def test_agrees_with_sklearn(name, shape):
    a, b = make_labels(*shape)
    result, expected = getattr(ours, name)(a * 3 - 4, b), getattr(expected_parameters, name)(a, b)
    assert type(result) is type(expected)
    assert_allclose(result, expected, rtol=1e-10, atol=1e-14, strict=True)


@pytest.mark.parametrize("name", SHARED)
def test_signature_extends_sklearns(name):
    actual_parameters, original = (
        [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (getattr(ours, name), getattr(expected_parameters, name))
    )
    extras = ["sample_weight", "noise_label", "n_jobs"]
    assert actual_parameters == original + [
        (extra, inspect.Parameter.KEYWORD_ONLY, None) for extra in extras
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[("adjusted_mutual_info_score", {"average_method": method}) for method in AVERAGES],
        *[("normalized_mutual_info_score", {"average_method": method}) for method in AVERAGES],
        *[("v_measure_score", {"beta": beta}) for beta in (0, 0.3, 7)],
        *[("contingency_matrix", {"dtype": dtype}) for dtype in (np.float32, np.int32, None)],
        ("contingency_matrix", {"eps": 0.5}),
    ],
)
def test_options_agree_with_sklearn(name, options):
    result, expected = (
        getattr(module, name)(*make_labels(), **options) for module in (ours, expected_parameters)
    )
    assert_allclose(result, expected, rtol=1e-11, strict=True)


@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_sparse_contingency_matrix(interface):
    a, b = make_labels(3000, 900, 800)
    with sklearn.config_context(sparse_interface=interface):
        result, expected = (
            m.contingency_matrix(a, b, sparse=True) for m in (ours, expected_parameters)
        )
    assert type(result) is type(expected) and result.dtype == expected.dtype
    assert (result != expected).nnz == 0
    assert ours.mutual_info_score(None, None, contingency=result) == ours.mutual_info_score(a, b)


def test_contingency_matrix_takes_any_float_as_a_label():
    a, b = [0.5, np.nan, np.nan, 2], list("abab")
    nan_as_one_last_label = expected_parameters.contingency_matrix(np.nan_to_num(a, nan=3), b)
    assert_array_equal(ours.contingency_matrix(a, b), nan_as_one_last_label)
    assert ours.contingency_matrix([], []).shape == (0, 0)


def test_contingency_matrix_with_weights_and_noise():
    a, b, weights = [0, 0, 1, 2, -1], [5, 7, 7, 8, 9], [0.5, 2, 1, 0, 1]
    result = ours.contingency_matrix(a, b, sample_weight=weights, noise_label=-1)
    assert result.tolist() == [[0.5, 2], [0, 1]]


@every_score
@pytest.mark.parametrize("shape", [(400, 6, 9), (2000, 500, 700)])
def test_label_types_give_identical_results(score, shape):
    a, b = make_labels(*shape)
    string_labels = np.char.zfill(a.astype(str), 4)
    backwards = pd.Categorical(string_labels, categories=np.unique(string_labels)[::-1])
    forms = [a * 5, a << 40, a + 0.0, a.tolist(), string_labels, string_labels.tolist(), backwards]
    for form in (*forms, pl.Series(string_labels), pd.Series(a + 2**60, dtype="Int64")):
        assert_array_equal(score(form, b.astype(np.int16)), score(a, b))


@every_score
@pytest.mark.parametrize("shape", [(400, 6, 9), (2000, 500, 700)])
@pytest.mark.parametrize("seed", range(3))
def test_invariances(score, shape, seed):
    (a, b), rng = make_labels(*shape, seed), np.random.default_rng(seed)
    order, weights = rng.permutation(len(a)), rng.integers(0, 4, len(a)) * (a != 1)
    included = (a != 0) & (b != 0)
    assert_array_equal(score(a[order], b[order]), score(a, b))
    assert_allclose(score(order[a], -order[b]), score(a, b), rtol=1e-12)
    repeated = score(a.repeat(weights), b.repeat(weights))
    assert_array_equal(score(a, b, sample_weight=weights), repeated)
    assert_array_equal(score(a, b, noise_label=0), score(a[included], b[included]))


@every_score
def test_fractional_weights(score):
    a, b = make_labels()
    weights = np.random.default_rng(0).integers(1, 9, len(a))
    if score in COUNT_PAIRS:
        expected = reference.compute_weighted_scores(a, b, weights / 7)[score.__name__]
        assert_allclose(score(a, b, sample_weight=weights / 7), np.array(expected, float), 1e-12)
        return
    for scale in (1 / 7, 1e-200, 1e200):
        expected = score(a, b, sample_weight=weights)
        assert_allclose(score(a, b, sample_weight=weights * scale), expected, rtol=1e-13)


def test_threads_give_identical_results():
    a, b = make_labels(1_100_000, 60, 40)
    weights = np.random.default_rng(0).random(len(a))
    table = ours.contingency_matrix(a - 3, b, n_jobs=3)
    assert_array_equal(table.ravel(), np.bincount(a * 40 + b, minlength=2400))
    for score, options in [
        (ours.adjusted_mutual_info_score, {}),
        (ours.mutual_info_score, {"sample_weight": weights}),
    ]:
        assert score(a, b, n_jobs=1, **options) == score(a, b, n_jobs=3, **options)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_memmaps_are_read_in_chunks(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "_MEMMAP_CHUNK_SIZE", 20_000)
    (a, b), options = make_labels(1_000_001), {"noise_label": 2, "n_jobs": 2}
    for name, labels in [("a.npy", a), ("b.npy", b)]:
        np.save(tmp_path / name, labels.astype(dtype))
    mapped = [np.load(tmp_path / name, mmap_mode="r") for name in ("a.npy", "b.npy")]
    for score in SCORES:
        assert_array_equal(score(*mapped, **options), score(a, b, **options))
    assert ours.rand_score(*mapped, sample_weight=a) == ours.rand_score(a, b, sample_weight=a)
    tracemalloc.start()
    ours.adjusted_rand_score(*mapped, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(a)


def test_perfect_matches_score_exactly_one():
    labels = np.arange(30) % 13
    for score in set(SCORES) - {ours.mutual_info_score, ours.pair_confusion_matrix}:
        assert np.all(np.equal(score(labels, -labels), 1))
    assert ours.homogeneity_score(labels // 4, labels) == 1
    assert ours.adjusted_mutual_info_score(labels // 4, labels, average_method="min") == 1


@pytest.mark.parametrize("method", AVERAGES)
def test_singletons_are_no_better_than_chance(method):
    rows = np.arange(50)
    assert ours.adjusted_mutual_info_score(rows % 3, rows, average_method=method) == 0


def test_pair_counts_are_exact():
    i = np.arange(200_000)
    assert ours.adjusted_rand_score(i % 2, i // 100_000) == -1 / 199_998
    assert ours.mutual_info_score(i % 2, i // 100_000) == 0
    huge = ours.adjusted_rand_score([0, 1, 0, 1], [0, 0, 1, 1], sample_weight=[10**15] * 4)
    assert huge == float(Fraction(-1, 4 * 10**15 - 2))
    big = pd.array([2**60, 2**60, 2**60 + 1, 2**60 + 1], dtype="Int64")
    assert ours.adjusted_rand_score(big, [0, 0, 1, 1]) == 1


@pytest.mark.parametrize("form", [list, np.array, sparse.coo_array])
def test_a_given_contingency_is_not_truncated(form):
    score = ours.mutual_info_score(None, None, contingency=form([[1.9, 0.9], [0.9, 1.9]]))
    assert_allclose(score, 0.06521, atol=1e-5)
    for entry, message in [(-1, "negative"), (np.nan, "NaN")]:
        with pytest.raises(ValueError, match=message):
            ours.mutual_info_score(None, None, contingency=form([[1.0, entry]]))


@pytest.mark.parametrize("shape", [(5, 2, 3), (40, 2, 2), (300, 25, 30), (1500, 2, 3)])
def test_adjusted_mutual_info_is_exact(shape):
    a, b = make_labels(*shape, seed=1)
    for other in (b, b > 0, np.arange(len(a)) == 3):
        expected = reference.adjusted_mutual_info(a.tolist(), other.tolist())
        assert_allclose(ours.adjusted_mutual_info_score(a, other), expected, rtol=1e-12, atol=1e-15)


def test_adjusted_mutual_info_of_thousands_of_clusters():
    i = np.arange(1_000_000)
    a, b = i % 8000, i % 7000
    expected = reference.adjusted_mutual_info(a.tolist(), b.tolist())
    assert_allclose(ours.adjusted_mutual_info_score(a, b), expected, rtol=1e-13)


@pytest.mark.parametrize("seed", range(5))
def test_accuracy_is_the_best_matching(seed):
    a, b = np.random.default_rng(seed).integers([4, 6], size=(60, 2)).T
    assert ours.clustering_accuracy(a, b) == reference.accuracy(a, b)
    assert ours.clustering_accuracy(b, a) == reference.accuracy(a, b)


@pytest.mark.parametrize("shape", [(9000, 1500, 1200), (9000, 1100, 1600)])
def test_accuracy_of_a_table_too_large_to_hold(shape):
    a, b = make_labels(*shape)
    for weights in (np.ones(len(a)), np.random.default_rng(0).random(len(a))):
        table = sparse.coo_array((weights, (a, b))).toarray()
        expected = table[linear_sum_assignment(table, maximize=True)].sum() / weights.sum()
        assert_allclose(ours.clustering_accuracy(a, b, sample_weight=weights), expected)


@every_score
def test_bad_labels(score):
    for a, b, message in [
        ([0, 1], [0, 1, 1], r"inconsistent numbers of samples: \[2, 3\]"),
        ([[0], [1]], [0, 1], r"labels_true must be 1D: shape is \(2, 1\)"),
        ([0, 1], [0, np.inf], "labels_pred contains infinity"),
        (["a", None], [0, 1], "labels_true contains NaN"),
        (3, [0, 1], "must be an array-like"),
        ([0, 1], [-1, -1], "No rows are left"),
    ]:
        with pytest.raises(ValueError, match=message):
            score(a, b, noise_label=-1)
    with pytest.warns(UserWarning, match="continuous values for label, and binary") as caught:
        score([0.5, 1.5], [0, 1])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v_measure_score", {"beta": -1}),
        ("homogeneity_completeness_v_measure", {"beta": "1"}),
        ("normalized_mutual_info_score", {"average_method": "median"}),
        ("adjusted_mutual_info_score", {"average_method": None}),
        ("contingency_matrix", {"eps": np.nan}),
        ("contingency_matrix", {"sparse": "yes"}),
    ],
)
def test_bad_options_raise_sklearns_error(name, options):
    kinds = set()
    for module in (ours, expected_parameters):
        with pytest.raises(ValueError, match=f"'{next(iter(options))}' parameter of {name}") as e:
            getattr(module, name)([0], [0], **options)
        kinds.add(e.type)
    assert len(kinds) == 1


def test_clean_input_imports_no_sklearn():
    script = """
import sys, numpy as np, fastclust.metrics as m
a, b = np.arange(12) // 2, np.arange(12) % 5
m.adjusted_rand_score(a, b), m.adjusted_mutual_info_score(a, b), m.contingency_matrix(a, b)
assert not {"sklearn", "scipy.sparse"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("seed", range(20))
def test_sparse_matching_resumes_to_the_optimum(seed, monkeypatch):
    monkeypatch.setattr(formulas_module, "_MAX_DENSE_ENTRIES", 0)
    monkeypatch.setattr(formulas_module, "_MATCHING_STEPS_PER_CALL", 10)
    rng = np.random.default_rng(seed)
    a, b = rng.integers(rng.integers(2, 60, 2), size=(300, 2)).T
    weights = rng.random(300) if seed % 2 else rng.integers(3, size=300)
    table = sparse.coo_array((weights, (a, b))).toarray()
    expected = table[linear_sum_assignment(table, maximize=True)].sum() / weights.sum()
    assert_allclose(ours.clustering_accuracy(a, b, sample_weight=weights), expected, rtol=1e-13)


def test_sparse_table_counted_in_blocks(monkeypatch):
    (a, b), weights = make_labels(3000, 900, 800), np.arange(3000) % 3
    expected = ours.contingency_matrix(a - 5, b, sample_weight=weights)
    monkeypatch.setattr(table_module, "_MAX_SPARSE_BLOCK_SIZE", 500)
    assert_array_equal(ours.contingency_matrix(a - 5, b, sample_weight=weights), expected)


def test_matching_of_100_000_clusters_can_be_interrupted_between_kernel_calls(monkeypatch):
    match_rows, next_rows = formulas_module.match_rows, []

    def interrupt_after_call(*args):
        next_rows.append(match_rows(*args))
        raise KeyboardInterrupt

    monkeypatch.setattr(formulas_module, "match_rows", interrupt_after_call)
    a, b = np.random.default_rng(0).integers(100_000, size=(2, 1_000_000))
    with pytest.raises(KeyboardInterrupt):
        ours.clustering_accuracy(a, b)
    assert len(next_rows) == 1
    assert 0 < next_rows[0] < len(np.unique(a))
