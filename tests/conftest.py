from contextlib import contextmanager
from pathlib import Path

import pytest
from sklearn.datasets import make_blobs


@contextmanager
def local_client(**options):
    """A client of two one-thread worker processes, which is Dask's default in no test."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": None, **options}
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            env={"PYTHONPATH": str(Path(__file__).parents[1])},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def client():
    """Shared by all tests: one that kills a worker must wait for its replacement."""
    with local_client() as client:
        yield client


@pytest.fixture
def on_cluster(client):
    """The client, as the scheduler of every Dask array in one test."""
    # Not dask.config.set: a worker cannot restart while the config holds a client.
    with client.as_current():
        yield client


@pytest.fixture
def new_client():
    """`local_client`, for a test that needs a cluster of its own."""
    return local_client


@pytest.fixture(scope="session")
def blobs():
    return make_blobs(300, centers=4, cluster_std=0.6, random_state=42)


@pytest.fixture(scope="session")
def noisy():
    """Overlapping clusters, so that resamples disagree."""
    return make_blobs(121, 5, centers=3, cluster_std=4, random_state=0)[0]
