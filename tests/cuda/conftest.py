"""These tests run in a simulator, or on a GPU with FASTCLUST_TEST_GPU=1 (`make test-gpu`)."""

import sys
from importlib import import_module

import pytest

from tests.cuda.devices import ON_GPU


@pytest.fixture
def gpu(monkeypatch):
    if ON_GPU:
        yield
        return
    import_module("tests.cuda.simulator").install(monkeypatch)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # The simulator polls its barriers.
    yield
    sys.setswitchinterval(interval)


@pytest.fixture(params=["cupy", "torch"] if ON_GPU else ["cupy"])
def to_device(request, gpu):
    """A function that copies a NumPy array to a device array of each library."""
    library = import_module(request.param)
    if request.param == "torch":
        return lambda array: library.tensor(array, device="cuda")
    return library.asarray
