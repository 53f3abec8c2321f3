"""The rules under test, and data that several test files use."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_iris

from fastclust import FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans

IRIS = load_iris().data
IRIS_START = IRIS[[0, 50, 100]]

MODELS = {
    "fuzzy": FuzzyCMeans,
    "rough": RoughCMeans,
    "adaptive": RoughFuzzyCMeans,
    "fixed": partial(RoughFuzzyCMeans, threshold=0.2, weight=0.9, variant="mitra", m=1.7),
    "mean": partial(RoughFuzzyCMeans, threshold="mean"),
    "shadowed": partial(RoughFuzzyCMeans, threshold="shadowed"),
}
every_model = pytest.mark.parametrize("create_model", MODELS.values(), ids=MODELS)


def make_overlapping_blobs(n, d, c, seed=0):
    """Blobs with a real boundary, and a start near their centers."""
    rng = np.random.default_rng(seed)
    centers = 2 * rng.normal(size=(c, d))
    X = centers[np.arange(n) % c] + rng.normal(size=(n, d))
    return X, centers + 0.3 * rng.normal(size=(c, d))
