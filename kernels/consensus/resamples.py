"""Drawing resamples, and clustering a batch of them with each built-in clusterer.

A batch's resample r is ``rows[offsets[r]:offsets[r + 1]]``. Its labels at ``ks[q]`` go to
``out[q, r]``. Each ``fit_*_resamples`` kernel fits every ``worker_count``-th resample, so that
`run_workers` can call it on each thread.
"""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..cluster.kmeans import fit_kmeans
from ..cluster.linkage import compute_linkage_labels
from ..cluster.pam import fit_pam
from ..cluster.random import draw_integer, draw_uniform


@kernel
def draw_sorted(seeds: Array, n: int, replace: bool, out: Array) -> None:
    """Fill each row of ``out`` with ascending draws from ``range(n)``, under its own seed."""
    size, multiplicities = out.shape[1], np.empty(n if replace else 0, np.intp)
    for r in range(len(seeds)):
        count = 0
        if replace:
            for i in range(n):
                multiplicities[i] = 0
            for draw in range(size):
                multiplicities[draw_integer(seeds[r], draw, n)] += 1
            for i in range(n):
                for _ in range(multiplicities[i]):
                    out[r, count] = i
                    count += 1
        else:
            i = 0
            while count < size:  # Knuth's selection sampling.
                out[r, count] = i
                count += draw_uniform(seeds[r], i) * (n - i) < size - count
                i += 1


@inline
def _scatter_labels(labels: Array, rows: Array, out: Array, r: int) -> None:
    for k_index in range(len(labels)):
        for i in range(len(rows)):
            out[k_index, np.uintp(r), np.uintp(rows[i])] = labels[k_index, i]


@kernel
def fit_kmeans_resamples(
    X: Array,
    rows: Array,
    offsets: Array,
    seeds: Array,
    ks: Array,
    n_init: int,
    out: Array,
    worker_index: int,
    worker_count: int,
) -> None:
    for r in range(worker_index, len(seeds), worker_count):
        resample_rows = rows[offsets[r] : offsets[r + 1]]
        labels = np.empty((len(ks), len(resample_rows)), np.int32)
        fit_kmeans(X, resample_rows, ks, n_init, seeds[r], labels)
        _scatter_labels(labels, resample_rows, out, r)


@kernel
def fit_pam_resamples(
    D: Array,
    rows: Array,
    offsets: Array,
    seeds: Array,
    ks: Array,
    n_init: int,
    out: Array,
    worker_index: int,
    worker_count: int,
) -> None:
    for r in range(worker_index, len(seeds), worker_count):
        resample_rows = rows[offsets[r] : offsets[r + 1]]
        labels = np.empty((len(ks), len(resample_rows)), np.int32)
        fit_pam(D, resample_rows, ks, n_init, seeds[r], labels)
        _scatter_labels(labels, resample_rows, out, r)


@kernel
def fit_linkage_resamples(
    D: Array,
    rows: Array,
    offsets: Array,
    seeds: Array,
    ks: Array,
    method: int,
    out: Array,
    worker_index: int,
    worker_count: int,
) -> None:
    for r in range(worker_index, len(seeds), worker_count):
        resample_rows = rows[offsets[r] : offsets[r + 1]]
        labels = np.empty((len(ks), len(resample_rows)), np.int32)
        compute_linkage_labels(D, resample_rows, method, ks, labels)
        _scatter_labels(labels, resample_rows, out, r)
