"""Helpers that work both in the simulator and on a GPU."""

import os

import numpy as np
import pytest

import fastclust

ON_GPU = os.environ.get("FASTCLUST_TEST_GPU") == "1"
# Multiplies row counts, so that inputs are ragged in the panels of either layout.
SCALE = 9 if ON_GPU else 1
METRICS = "euclidean", "sqeuclidean", "cosine", "manhattan"
requires_gpu = pytest.mark.skipif(not ON_GPU, reason="requires a GPU: make test-gpu")


def call_on_cuda(function, *args, **kwargs):
    with fastclust.config_context(device="cuda"):
        return function(*args, **kwargs)


def to_host(array):
    assert not isinstance(array, np.ndarray)
    return array.get() if hasattr(array, "get") else array.cpu().numpy()


def make_clusters(sizes=(37, 1, 9, 20), n_features=3, dtype=np.float64, separation=3.0, seed=0):
    rng = np.random.default_rng(seed)
    counts = [size * SCALE if size > 1 else 1 for size in sizes]
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), counts))
    centers = separation * rng.normal(size=(len(sizes), n_features))
    return (centers[labels] + rng.normal(size=(len(labels), n_features))).astype(dtype), labels
