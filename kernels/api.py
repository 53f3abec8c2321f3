"""What a caller's compiled code may call: whole jobs on one thread, from the API's own kernels.

Shapes are checked and values are not. Nothing is rescaled, so squared differences must fit
the dtype.
"""

import numpy as np

from ._compiler.arithmetic import ceil_div
from ._compiler.class_dispatch import dispatch_on_class
from ._compiler.decorators import kernel
from ._typing import Array
from .arrays.labels import count_labels, group_rows
from .arrays.magnitude import find_magnitude_range
from .cmeans.iteration import move_centers, sum_rough_fuzzy
from .cmeans.memberships import NO_WEIGHTS
from .cmeans.sums import create_totals
from .cmeans.thresholds import ADAPTIVE
from .consensus.cooccurrence import fill_consensus
from .consensus.label_bits import FLAG_PLANES, pack_labels
from .distances.dense import fill_distances
from .distances.metrics import Euclidean, Metric, distance
from .scores.accumulators import NearestCluster
from .scores.contingency import count_pairs
from .scores.silhouette import Segments, sum_distances
from .scores.traces import compute_traces
from .simd.caller_arrays import (
    LABEL_TOO_LARGE,
    MAX_LABEL,
    as_codes,
    as_matrix,
    as_readonly,
)
from .simd.memory import broadcast_samples, load_panel, store
from .simd.panels import allocate_empty_panels_like, get_lane_count, pack_panels, pack_rows
from .simd.tile import ROW_BYTES

_EUCLIDEAN = Euclidean()
_PADDING = ROW_BYTES // 4


@dispatch_on_class
@kernel
def pairwise_distances(X: Array, Y: Array, metric: Metric = _EUCLIDEAN) -> Array:
    """The distance from each row of X to each row of Y.

    Parameters
    ----------
    X : array of shape (n_samples_X, n_features)
    Y : array of shape (n_samples_Y, n_features)
    metric : metric, default=Euclidean()

    Returns
    -------
    array of shape (n_samples_X, n_samples_Y)
        float32 if both are, else float64.
    """
    if not 0 < X.shape[1] == Y.shape[1]:
        raise ValueError("X and Y must have the same number of features, and at least one.")
    rows, columns = as_matrix(X, Y), as_matrix(Y, X)
    out = np.empty((len(X), len(Y)), rows.dtype)
    fill_distances(metric, rows, columns, out, (0, len(X), 0, len(Y)), True, False)
    return out


@dispatch_on_class
@kernel
def silhouette_samples(X: Array, labels: Array, metric: Metric = _EUCLIDEAN) -> Array:
    """Each sample's exact silhouette, in memory linear in their number.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    labels : integer array of shape (n_samples,)
        Clusters numbered from 0. A negative label leaves the row out.
    metric : metric, default=Euclidean()

    Returns
    -------
    float64 array of shape (n_samples,)
        0 for a singleton. NaN for a row that is left out, or if there is only one cluster.
    """
    if not X.shape[1]:
        raise ValueError("X must have at least one feature.")
    matrix = as_matrix(X, X)
    codes, n_clusters = as_codes(labels, len(X))
    order, starts = group_rows(codes, 0, n_clusters)
    n, ends, inverse_sizes = len(order), starts[1:], np.empty(n_clusters)
    cluster_of, weights = np.zeros(n + _PADDING, np.intp), np.zeros(n + _PADDING, matrix.dtype)
    state, values = np.zeros((3, n + _PADDING)), np.full(len(X), np.nan)
    for k in range(n_clusters):
        inverse_sizes[k] = 1 / (ends[k] - starts[k])
        for i in range(starts[k], ends[k]):
            cluster_of[i], weights[i], state[2, i] = k, 1, np.inf
    if not n or cluster_of[0] == cluster_of[n - 1]:
        return values
    panels = allocate_empty_panels_like(matrix, n, matrix.shape[1])
    pack_rows(matrix, as_readonly(order), panels, 0, len(panels))
    sink = NearestCluster(cluster_of, inverse_sizes, state[0], state[1], state[2])
    runs, samples = Segments(cluster_of, ends, weights), as_readonly(panels)
    sum_distances(metric, samples, samples, runs, sink, (0, n, 0, n), True)
    diagonal = np.empty(get_lane_count(matrix))
    for i in range(n):
        # Under the cosine, a row of zeros is computed to be at distance 1 from itself.
        lane = i % len(diagonal)
        store(
            diagonal,
            0,
            distance(metric, broadcast_samples(samples, i, 1), load_panel(samples, i - lane)),
        )
        sink.own[i] -= diagonal[lane]
        others = ends[cluster_of[i]] - starts[cluster_of[i]] - 1
        within, nearest = sink.own[i] / others if others else sink.nearest[i], sink.nearest[i]
        values[order[i]] = 0 if within == nearest else (nearest - within) / max(within, nearest)
    return values


@kernel
def scatter_traces(X: Array, labels: Array) -> tuple[float, float]:
    """The between- and within-cluster sums of squares.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    labels : integer array of shape (n_samples,)
        Clusters numbered from 0. A negative label leaves the row out.
    """
    codes, n_clusters = as_codes(labels, len(X))
    sizes, centroids = np.zeros(n_clusters), np.empty((2, n_clusters, X.shape[1]))
    count_labels(codes, 0, None, sizes)
    return compute_traces(
        as_matrix(X, X), codes, None, sizes, centroids[0], centroids[1], np.empty(n_clusters)
    )


@kernel
def contingency_matrix(a: Array, b: Array) -> Array:
    """How many samples have each pair of labels.

    Parameters
    ----------
    a, b : integer arrays of shape (n_samples,)
        Clusters numbered from 0. A negative label in either leaves the sample out.

    Returns
    -------
    int64 array of shape (max(a) + 1, max(b) + 1)
    """
    (rows, height), (columns, width) = as_codes(a, len(a)), as_codes(b, len(a))
    table = np.zeros((height, width), np.int64)
    count_pairs(rows, 0, columns, 0, None, table)
    return table


@kernel
def rfcm_step(
    X: Array,
    centers: Array,
    m: float = 2.0,
    threshold: float = ADAPTIVE,
    weight: float = ADAPTIVE,
    mitra: bool = False,
) -> Array:
    """The centers after one iteration of rough-fuzzy c-means.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    centers : array of shape (n_clusters, n_features)
    m : float, default=2.0
        The fuzzifier, above 1.
    threshold : float, default=-1
        In [0, 1]; -1 for the adaptive rule or -2 for the mean gap.
    weight : float, default=-1
        In (0.5, 1]; -1 for the adaptive rule.
    mitra : bool, default=False
        Mitra's variant rather than Maji's.

    Returns
    -------
    array of shape (n_clusters, n_features)
        float32 if X is, else float64.
    """
    if not (len(centers) and 0 < X.shape[1] == centers.shape[1] and m > 1):
        raise ValueError("There must be centers, with the features of X, and m must be above 1.")
    matrix = as_matrix(X, X)
    start = np.empty(centers.shape, matrix.dtype)
    for k in range(len(start)):
        for f in range(X.shape[1]):
            start[k, f] = centers[k, f]
    # Unlike the others, this job indexes by what it computes, so it must reject NaN.
    largest = np.sqrt(np.finfo(matrix.dtype).max / (8 * X.shape[1]))
    for values in (matrix.reshape(matrix.size), as_readonly(start.reshape(start.size))):
        if not find_magnitude_range(values, 0, len(values))[1] < largest:
            raise ValueError("X and the centers must be finite, and so must their squares.")
    totals = create_totals(start)
    sum_rough_fuzzy(matrix, NO_WEIGHTS, start, float(m), float(threshold), bool(mitra), totals)
    return move_centers(totals, float(weight), start)


@kernel
def consensus_matrix(labelings: Array) -> Array:
    """Co-occurrence: the times each pair was clustered together, over the times drawn together.

    Parameters
    ----------
    labelings : signed integer array of shape (n_runs, n_samples)
        Clusters numbered from 0, with -1 for noise and -2 for a sample that was not drawn.

    Returns
    -------
    float64 array of shape (n_samples, n_samples)
        1 on the diagonal, and 0 for pairs that were never drawn together.
    """
    (n_runs, n), greatest, depth = labelings.shape, 0, FLAG_PLANES
    if not n_runs:
        raise ValueError("labelings is empty.")
    for label in labelings.flat:
        greatest = max(greatest, label)
    if greatest > MAX_LABEL:
        raise ValueError(LABEL_TOO_LARGE)
    while greatest >> (depth - FLAG_PLANES):
        depth += 1
    bits = np.empty((n, ceil_div(n_runs, 64), depth), np.int64)
    pack_labels(as_readonly(labelings), bits, 0, 1)
    flat, out = bits.reshape(n, bits.shape[1] * depth), np.empty((n, n))
    panels = allocate_empty_panels_like(flat, n, flat.shape[1])
    pack_panels(flat, panels, 0, len(panels))
    fill_consensus(as_readonly(bits), as_readonly(panels), out, 0, n)
    for i in range(n):
        out[i, i] = 1
    return out
