import numpy as np
import pytest
from scipy import sparse

from fastclust.metrics import silhouette_estimate, silhouette_score
from tests.samples import make_blob_data

N = 6000


def skewed(rng):
    labels = rng.integers(3, size=N)
    return rng.lognormal(labels[:, None], 1.5, (N, 2)), labels


def unbalanced(rng):
    labels = rng.choice(4, N, p=[0.96, 0.03, 0.008, 0.002])
    return rng.normal(3 * labels[:, None], 1 + labels[:, None], (N, 2)), labels


def mislabelled(rng):
    X, labels = make_blob_data(N, 2, 5)
    return X + 20 * labels[:, None], np.where(rng.random(N) < 0.01, 0, labels)


def make_rare_rows(rng):
    labels = rng.integers(3, size=N)
    X = np.array([[0.0, 0], [4, 0], [0, 5]])[labels]
    X[:12] = rng.normal(2, 5, (12, 2))
    return X, labels


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda _: make_blob_data(N, 2, 5), {}),
        (skewed, {}),
        (unbalanced, {}),
        (unbalanced, {"average": "macro"}),
        (mislabelled, {}),
        (make_rare_rows, {}),
        (skewed, {"sample_weight": np.arange(N) % 7}),
    ],
)
def test_interval_coverage_is_at_least_95_percent(make, options):
    X, labels = make(np.random.default_rng(0))
    exact = silhouette_score(X, labels, **options)
    draws = [
        silhouette_estimate(X, labels, tol=0.01, random_state=s, **options) for s in range(200)
    ]
    score, low, high = np.transpose(draws)
    assert (high > low).all()
    assert (high - low).max() < 0.02
    # 183 is the first percentile of 200 draws at 95%.
    assert ((low <= exact) & (exact <= high)).sum() >= 183
    assert abs(score.mean() - exact) < 4 * score.std() / 200**0.5


@pytest.mark.parametrize(("metric", "convert"), [("chebyshev", np.array), ("l1", sparse.csr_array)])
def test_seed_gives_same_result_for_any_n_jobs(metric, convert):
    X, labels = make_blob_data(N, 3, 4)
    options = {"metric": metric, "noise_label": 0}
    one, many = (
        silhouette_estimate(convert(X), labels, random_state=0, n_jobs=j, **options) for j in (1, 3)
    )
    assert one == many
    assert one.low < one.high
    assert one.score == pytest.approx(silhouette_score(X, labels, **options), abs=0.01)


@pytest.mark.parametrize(
    ("n", "metric", "tol"), [(300, "l2", 0.1), (N, "cosine", 0.1), (N, "l2", 1e-6)]
)
def test_returns_exact_score_if_no_more_expensive(n, metric, tol):
    X, labels = make_blob_data(n, 2, 3)
    exact = silhouette_score(X, labels, metric=metric)
    assert silhouette_estimate(X, labels, metric=metric, tol=tol) == (exact,) * 3


@pytest.mark.parametrize("option", [{"tol": 0}, {"confidence": 95}])
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        silhouette_estimate(*make_blob_data(9, 2, 2), **option)
