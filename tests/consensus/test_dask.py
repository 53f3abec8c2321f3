import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs

from fastclust import ConsensusClustering, config_context

pytestmark = pytest.mark.filterwarnings("ignore:K=.* is the top")
X = make_blobs(150, 5, centers=3, cluster_std=4, random_state=0)[0]


def fit(client, data=X, **options):
    with config_context(client=client):
        options = {"n_resamples": 45, "random_state": 0} | options
        return ConsensusClustering([2, 3, 5], **options).fit(data)


def assert_fits_equal(a, b):
    np.testing.assert_equal(a.scores_, b.scores_)
    for k, result in a.results_.items():
        assert_array_equal(result.labels, b.results_[k].labels)
        assert_array_equal(result.matrix(), b.results_[k].matrix())


@pytest.mark.parametrize(
    "options",
    [
        {"n_references": 2},
        {"tol": 0.02, "n_resamples": 1000, "feature_subsample": 0.8},
        {"clusterer": "average", "metric": "correlation"},
        {"clusterer": "ward", "resamples": [np.arange(150), np.arange(20), np.arange(9, 140)]},
        {"clusterer": AgglomerativeClustering(), "replace": True},
    ],
)
def test_results_equal_the_local_ones(client, options):
    assert_fits_equal(fit(client, **options), fit(None, **options))


def test_data_goes_to_each_worker_once(client, monkeypatch):
    def moved(dask_worker):
        return dask_worker.transfer_outgoing_bytes_total

    scatter_calls, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda *a, **k: scatter_calls.append(a) or scatter(*a, **k)
    )
    wide = np.random.default_rng(0).normal(size=(600, 1000))
    before = sum(client.run(moved).values())
    assert fit(client, wide, tol=0, n_resamples=60, n_init=1).n_resamples_ == 60
    assert len(scatter_calls) == 1
    # One float32 copy passes between the two workers; the rest is labels.
    assert sum(client.run(moved).values()) - before < 1.5 * 4 * wide.size


def make_crashing_clusterer(directory):
    class Doomed(AgglomerativeClustering):
        """Kills the first worker process that has made a few fits."""

        def fit(self, X, y=None):
            log = directory / str(os.getpid())
            with log.open("a") as file:
                file.write(".")
            if log.stat().st_size > 20 and not any(directory.glob("killed*")):
                (directory / f"killed{os.getpid()}").touch()
                os._exit(1)
            return super().fit(X)

    return Doomed()


def test_a_worker_killed_mid_run(client, tmp_path):
    model = fit(client, clusterer=make_crashing_clusterer(tmp_path))
    assert list(tmp_path.glob("killed*"))
    assert_fits_equal(model, fit(None, clusterer=AgglomerativeClustering()))
    client.wait_for_workers(2, timeout=60)


def test_losing_the_last_copy_of_the_data(new_client, tmp_path):
    with new_client(n_workers=1) as client:
        model = fit(client, clusterer=make_crashing_clusterer(tmp_path))
    assert list(tmp_path.glob("killed*"))
    assert_fits_equal(model, fit(None, clusterer=AgglomerativeClustering()))


def test_a_clusterers_error_reaches_the_caller(client):
    with pytest.raises(ValueError, match="linkage"):
        fit(client, clusterer=AgglomerativeClustering(linkage="nonsense"))
