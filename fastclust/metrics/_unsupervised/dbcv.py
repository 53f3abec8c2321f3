"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander 2014)."""

import math
from functools import partial
from itertools import pairwise
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._distances.metric_specs import SPECS_BY_NAME
from ..._distances.preprocessing import normalize_rows
from ..._execution.steps import STEP_BUDGET, Steps, run_steps
from ..._execution.threads import run_blocks, run_ranges
from ..._typing import Array
from ..._validation.arrays import as_readonly_array, find_finite_max_abs, is_sparse
from ..._validation.chunked import as_in_memory_matrix
from ..._validation.conversion import report_nonfinite_columns
from ..._validation.labels import Partition, as_partition
from ...kernels.cluster.spanning_tree import build_spanning_tree
from ...kernels.distances.metrics import SquaredEuclidean
from ...kernels.distances.panel_rows import create_panel_rows
from ...kernels.distances.rows import LANES
from ...kernels.scores.dbcv import InternalNodes, compute_separation, fill_core_distances
from ...kernels.simd.panels import allocate_empty_panels

type DbcvMetric = Literal["euclidean", "sqeuclidean", "cosine"]

# X is scaled up to this power of two, so that one extreme row leaves the other rows'
# squared distances most of the exponent range.
_SCALED_EXPONENT = 480
_METRICS = ("euclidean", "sqeuclidean", "cosine")
_MAX_SEPARATION_TERMS = 1 << 31  # Per task if nothing is pruned: a few tenths of a second.
_MIN_PARALLEL_CLUSTER_SIZE = 200  # Smaller clusters spend most of their time under the GIL.


def _gather_scaled_rows(X: Array, rows: Array, metric: object, n_jobs: int | None) -> Array:
    gathered = X[rows].astype(np.float64, order="C", copy=False)
    exponent = math.frexp(find_finite_max_abs(as_readonly_array(gathered), n_jobs=n_jobs))[1]
    if metric == "cosine":
        gathered, _ = normalize_rows(
            as_readonly_array(gathered), SPECS_BY_NAME["cosine"], "X", gathered.dtype, n_jobs
        )
        exponent = 0
    return as_readonly_array(np.ldexp(gathered, _SCALED_EXPONENT - exponent, out=gathered))


def _compute_core_distances(X: Array, offsets: Array, n_jobs: int | None) -> Array:
    core_distances = np.empty(len(X))

    def fill_range(start: int, stop: int) -> None:
        panel = allocate_empty_panels(1, X.shape[1], X.dtype)
        fill_core_distances(X, offsets, panel, core_distances, start, stop)

    row_cost = np.diff(offsets).max() * (X.shape[1] + 16) / 32
    run_ranges(fill_range, len(X), row_cost, n_jobs, multiple=LANES, description="Core distances")
    return core_distances


def _find_internal_nodes(X: Array, core_distances: Array) -> Steps[tuple[Array, float]]:
    """Return the mask of one cluster's internal nodes, and the cluster's sparseness."""
    sources, targets, weights = yield from build_spanning_tree(
        partial(create_panel_rows, SquaredEuclidean(), X),
        len(X),
        max(1, STEP_BUDGET // (len(X) * (X.shape[1] + 8))),
        core_distances,
    )
    is_internal = np.bincount(np.concatenate([sources, targets])) > 1
    if not is_internal.any():
        is_internal[:] = True
    internal_weights = weights[is_internal[sources] & is_internal[targets]]
    return is_internal, float((internal_weights if len(internal_weights) else weights).max())


def _collect_internal_nodes(X: Array, core_distances: Array, masks: list[Array]) -> InternalNodes:
    offsets = np.cumsum([0, *map(np.count_nonzero, masks)])
    is_internal = np.concatenate(masks)
    X = as_readonly_array(X[is_internal])
    centers = np.add.reduceat(X, offsets[:-1]) / np.diff(offsets)[:, None]
    deviations = np.repeat(centers, np.diff(offsets), axis=0)
    deviations -= X
    radii = np.maximum.reduceat(np.einsum("ij,ij->i", deviations, deviations), offsets[:-1]) ** 0.5
    return InternalNodes(X, offsets, core_distances[is_internal], centers, radii)


def _compute_separations(nodes: InternalNodes, n_jobs: int | None) -> Array:
    block_size = max(_MAX_SEPARATION_TERMS // nodes.X.size, LANES)
    blocks = [
        (cluster, start, min(start + block_size, last))
        for cluster, (first, last) in enumerate(pairwise(nodes.offsets.tolist()))
        for start in range(first, last, block_size)
    ]

    def compute_block(index: int) -> float:
        panel = allocate_empty_panels(1, nodes.X.shape[1], nodes.X.dtype)
        return compute_separation(nodes, *blocks[index], panel)

    separations = np.full(len(nodes.radii), np.inf)
    values = run_blocks(compute_block, len(blocks), n_jobs, description="Separations")
    np.minimum.at(separations, [cluster for cluster, _, _ in blocks], values)
    return separations


def compute_cluster_validities(
    X: Any, partition: Partition, metric: object, n_jobs: int | None
) -> Array:
    """Return each cluster's validity: NaN for a singleton, or if no other cluster has 2 rows."""
    if metric not in _METRICS:
        raise ValueError(f"DBCV requires a metric in {_METRICS}; got metric={metric!r}.")
    X = as_in_memory_matrix(X, "DBCV")
    if is_sparse(X):
        raise TypeError("DBCV requires dense X; got a sparse matrix. Pass X.toarray().")
    if partition.weights is not None:
        raise ValueError("DBCV is not defined for weighted rows; sample_weight must be None.")
    validities, is_scored = np.full(len(partition.sizes), np.nan), partition.sizes > 1
    if np.count_nonzero(is_scored) < 2:
        return validities
    rows = np.flatnonzero((partition.codes >= 0) & is_scored[partition.codes])
    rows = rows[np.argsort(partition.codes[rows], kind="stable")]
    sizes = partition.sizes[is_scored].astype(np.intp)
    offsets = np.concatenate([[0], sizes.cumsum()])
    X = _gather_scaled_rows(X, rows, metric, n_jobs)
    core_distances = _compute_core_distances(X, offsets, n_jobs)

    def span_cluster(cluster: int) -> Steps[tuple[Array, float]]:
        members = slice(offsets[cluster], offsets[cluster + 1])
        return _find_internal_nodes(X[members], core_distances[members])

    if sizes.max() < _MIN_PARALLEL_CLUSTER_SIZE:
        n_jobs = 1
    trees = run_steps(span_cluster, len(sizes), n_jobs, "Spanning trees")
    sparseness = np.array([weight for _, weight in trees])
    nodes = _collect_internal_nodes(X, core_distances, [mask for mask, _ in trees])
    separations = _compute_separations(nodes, n_jobs)
    larger = np.maximum(separations, sparseness)
    validities[is_scored] = (separations - sparseness) / np.where(larger > 0, larger, 1)
    return validities


def average_validities(validities: Array, partition: Partition) -> float:
    """Return the mean over all rows, where noise and singletons count as 0."""
    if np.isnan(validities).all():
        return math.nan
    return float(np.nansum(validities * partition.sizes) / len(partition.codes))


@overload
def dbcv_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: DbcvMetric = ...,
    noise_label: object = ...,
    per_cluster: Literal[False] = ...,
    n_jobs: int | None = ...,
) -> float: ...
@overload
def dbcv_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: DbcvMetric = ...,
    noise_label: object = ...,
    per_cluster: Literal[True],
    n_jobs: int | None = ...,
) -> NDArray[np.float64]: ...
@report_nonfinite_columns
def dbcv_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: DbcvMetric = "euclidean",
    noise_label: object = -1,
    per_cluster: bool = False,
    n_jobs: int | None = None,
) -> float | NDArray[np.float64]:
    """Compute the density-based clustering validation index, for clusters of any shape.

    A cluster is valid if its sparsest internal region is denser than the densest region
    between it and another cluster. The values follow the authors' implementation, which uses
    squared Euclidean distances. Memory is linear in the number of rows, and time is quadratic.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        At least two clusters must have two or more rows. A singleton counts as noise.
    metric : {"euclidean", "sqeuclidean", "cosine"}
        The first two are the same here. "cosine" scales the rows to unit length first.
    noise_label : label or None, default=-1
        The label of rows in no cluster. Each counts as a validity of 0 in the mean.
    per_cluster : bool
        Whether to return each cluster's validity instead of the mean over all rows.
    n_jobs : int, optional
        Threads. The default is all available cores.

    Returns
    -------
    float or ndarray of shape (n_clusters,)
        From -1 to 1; higher is better. An array is in sorted label order, without
        ``noise_label``, and has NaN for a singleton. Spanning-tree edges often tie and the
        earliest row wins, so the order of the rows can change the score.

    Examples
    --------
    >>> from fastclust.metrics import dbcv_score
    >>> X, labels = [[0], [1], [5], [7], [40]], [0, 0, 1, 1, -1]
    >>> dbcv_score(X, labels)
    0.675
    >>> dbcv_score(X, labels, per_cluster=True)
    array([0.9375, 0.75  ])
    """
    samples = as_in_memory_matrix(X, "dbcv_score")
    partition = as_partition(labels, samples.shape[0], None, noise_label)
    if (cluster_count := np.count_nonzero(partition.sizes > 1)) < 2:
        raise ValueError(
            f"dbcv_score requires at least 2 clusters of 2 or more rows; got {cluster_count}."
        )
    validities = compute_cluster_validities(samples, partition, metric, n_jobs)
    return validities if per_cluster else average_validities(validities, partition)
