"""The assignment step of Lloyd's algorithm on CSR rows, for one fit."""

from typing import NamedTuple

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import load, store, zeros
from .lloyd import COUNT, INERTIA, MAX_ERROR, SUM_LANES, WEIGHT, ClusterTotals

# An expanded squared distance below this fraction of |x|² has lost over half of its digits.
_CANCELLATION_THRESHOLD = 2.0**-26


class SparseSamples(NamedTuple):
    """A canonical CSR matrix with float64 data."""

    indptr: Array
    indices: Array
    data: Array
    weights: Array  # Empty for equal weights.


class TransposedCenters(NamedTuple):
    values: Array  # Of shape (n_features, n_clusters), padded to complete tiles.
    norms: Array  # Squared.


@inline
def _compute_exact_distance(samples: SparseSamples, row: int, centers: Array, label: int) -> float:
    optimize_for_size()
    total, entry = 0.0, np.intp(samples.indptr[row])
    for f in range(len(centers)):
        difference = centers[f, label]
        if entry < samples.indptr[row + 1] and samples.indices[entry] == f:
            difference -= samples.data[entry]
            entry += 1
        total += difference * difference
    return total


@inline
def _find_nearest_center(
    samples: SparseSamples, row: int, centers: TransposedCenters, products: Array
) -> tuple[int, float]:
    start, stop, squared_norm = samples.indptr[row], samples.indptr[row + 1], 0.0
    for first in range(0, len(products), SUM_LANES):
        tile, squared_norm = zeros(products, 1), 0.0
        for entry in range(start, stop):
            value = samples.data[np.uintp(entry)]
            tile += load(centers.values, (samples.indices[np.uintp(entry)], first)) * value
            squared_norm += value * value
        store(products, first, tile)
    nearest, min_distance = 0, np.inf
    for label in range(len(centers.norms)):
        distance = squared_norm + centers.norms[label] - 2 * products[label]
        if distance < _CANCELLATION_THRESHOLD * squared_norm:
            distance = _compute_exact_distance(samples, row, centers.values, label)
        if distance < min_distance:
            nearest, min_distance = label, distance
    return nearest, min_distance


@inline
def _add_row(
    samples: SparseSamples, row: int, weight: float, totals: ClusterTotals, label: int
) -> None:
    """Add a row to a cluster, or with a negative ``weight`` remove it."""
    optimize_for_size()
    totals.sizes[label, COUNT] += 1 if weight > 0 else -1
    totals.sizes[label, WEIGHT] += weight
    for entry in range(samples.indptr[row], samples.indptr[row + 1]):
        column = np.uintp(samples.indices[np.uintp(entry)])
        totals.sums[np.uintp(label), column] += weight * samples.data[np.uintp(entry)]


@kernel
def assign_sparse_samples(
    samples: SparseSamples,
    centers: TransposedCenters,
    labels: Array,
    distances: Array,
    totals: ClusterTotals,
    start: int,
    stop: int,
) -> None:
    """Update ``labels``, squared ``distances`` and ``totals`` for a range of rows."""
    optimize_for_size()
    products = np.empty(centers.values.shape[1], np.float64)
    for row in range(start, stop):
        label, distance = _find_nearest_center(samples, row, centers, products)
        weight = samples.weights[row] if len(samples.weights) else 1.0
        totals.errors[0, INERTIA] += weight * distance
        totals.errors[0, MAX_ERROR] = max(totals.errors[0, MAX_ERROR], weight * distance)
        if weight and label != labels[row]:
            _add_row(samples, row, weight, totals, label)
            if labels[row] >= 0:
                _add_row(samples, row, -weight, totals, int(labels[row]))
        labels[row] = label
        distances[row] = distance
