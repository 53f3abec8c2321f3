"""Do known groups differ? A permutation test of the silhouette and the pseudo-F ratio.

The loop over permutations is this script's own ``prange``, which calls fastclust's kernels.

Usage: python examples/permutation_test.py
"""

import numba
import numpy as np
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from fastclust import kernels


@numba.njit(parallel=True)
def statistics(X, labelings):
    found = np.empty((len(labelings), 2))
    for run in numba.prange(len(labelings)):
        between, within = kernels.scatter_traces(X, labelings[run])
        found[run, 0] = kernels.silhouette_samples(X, labelings[run]).mean()
        found[run, 1] = between / within
    return found


def permutation_test(X, labels, n_permutations=9999, seed=0):
    """The observed silhouette and pseudo-F ratio, and their p-values."""
    labelings = np.tile(labels, (n_permutations + 1, 1))
    np.random.default_rng(seed).permuted(labelings[1:], axis=1, out=labelings[1:])
    found, k = statistics(X, labelings), labels.max() + 1
    return found[0] * [1, (len(X) - k) / (k - 1)], (found >= found[0]).mean(axis=0)


X, cultivar = load_wine(return_X_y=True)
for name, labels in {"Cultivar": cultivar, "Odd or even row": np.arange(len(X)) % 2}.items():
    (silhouette, ratio), p = permutation_test(scale(X), labels)
    print(f"{name}: silhouette {silhouette:.3f} (p = {p[0]:.4f}), F {ratio:.2f} (p = {p[1]:.4f})")
