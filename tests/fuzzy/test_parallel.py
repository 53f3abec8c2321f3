"""Fits that threads share inside a kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust import RoughFuzzyCMeans
from fastclust.fuzzy import _parallel, _starts
from tests.fuzzy.models import every_model, make_overlapping_blobs


@pytest.fixture
def force_shared_fit(monkeypatch):
    def force():
        monkeypatch.setattr(_starts, "_SINGLE_THREAD_COST_THRESHOLD", 0)
        monkeypatch.setattr(_parallel, "_MIN_BLOCK_COST", 1)

    return force


@every_model
@pytest.mark.parametrize("shape", [(1001, 3, 4), (33, 2, 1), (700, 5, 40)])
def test_shared_fit_matches_single_block_for_any_n_jobs(create_model, shape, force_shared_fit):
    X, start = make_overlapping_blobs(*shape)
    weights = np.random.default_rng(0).random(len(X)) * (np.arange(len(X)) % 300 < 200)

    def fit(n_jobs):
        model = create_model(shape[2], init=start, tol=1e-2, n_jobs=n_jobs)
        return model.fit(X, sample_weight=weights)

    expected = fit(1)
    force_shared_fit()
    results = [fit(n_jobs) for n_jobs in (1, 2, 7)]
    assert results[0].n_iter_ == expected.n_iter_
    assert_allclose(results[0].cluster_centers_, expected.cluster_centers_, atol=1e-10)
    for result in results[1:]:
        assert_array_equal(result.cluster_centers_, results[0].cluster_centers_)


def test_interrupt_stops_all_threads(force_shared_fit, monkeypatch):
    def interrupt(self, steps):
        raise KeyboardInterrupt

    force_shared_fit()
    monkeypatch.setattr(_starts.Progress, "advance", interrupt)
    X, start = make_overlapping_blobs(1001, 3, 4)
    with pytest.raises(KeyboardInterrupt):
        RoughFuzzyCMeans(4, init=start, tol=0, max_iter=2**62, n_jobs=3).fit(X)
