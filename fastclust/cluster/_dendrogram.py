"""Building a whole dendrogram, as SciPy's linkage matrix: the choice of algorithm and storage.

========================  ================================  ================================
Linkage                   Distances computed on demand      Distances in a triangle
========================  ================================  ================================
single                    Prim's algorithm, O(n) memory     Prim's algorithm
ward                      chain on centroids, O(n) memory   chain on samples
average, complete         chain on samples                  chain on samples
========================  ================================  ================================

A triangle is the caller's matrix, or a condensed matrix computed for wide data.
"""

import math
from functools import partial
from typing import Literal

import numpy as np

from .._distances import DenseDistances, PairwiseDistances, create_pairwise_distances
from .._execution.limits import get_memory_limit, get_working_memory_bytes, require_memory
from .._execution.steps import STEP_BUDGET, Steps
from .._typing import Array
from .._validation.arrays import as_readonly_array, find_max_abs
from ..kernels.cluster import linkage as chain
from ..kernels.cluster.lance_williams import COMPLETE, SCIPY_AVERAGE, SCIPY_WARD, WARD
from ..kernels.cluster.spanning_tree import (
    build_spanning_tree,
    count_stage_steps,
    mst_to_linkage_tree,
)
from ..kernels.cluster.ward_centroids import (
    TIE_RTOL,
    Centroids,
    create_split_centroids,
    pack_centroids,
)
from ..kernels.distances.rows import NONFINITE_MESSAGE
from ._row_sources import (
    RowServer,
    SourceFactory,
    apply_scipy_rounding,
    compute_condensed_matrix,
    read_square_matrix,
)

type Linkage = Literal["ward", "complete", "average", "single"]
type Merges = tuple[Array, Array, Array]  # A sample of each merged cluster, and the height.

_UPDATE_RULES = {"average": SCIPY_AVERAGE, "complete": COMPLETE, "ward": SCIPY_WARD}
# From this width on, computing all pairs in tiles is faster than computing rows on demand.
_MIN_CONDENSED_FEATURES = 128
_CENTROID_BUFFER_COUNT = 32
_MIN_CENTROID_SAMPLES = 512
_TRIANGLE_PAIR_COST = 32.0  # In multiply-adds.
_MAX_CENTROID_EXPONENT = 980  # Leaves room for differences and Ward's factor.


def _count_rows_per_step(row_cost: float) -> int:
    """``row_cost`` is in multiply-adds."""
    return max(int(STEP_BUDGET / row_cost), 1)


def _count_buffer_bytes(sample_count: int, linkage: Linkage) -> int:
    """The most memory that a chain on samples can use for rows."""
    return 0 if linkage == "single" else chain.count_leaf_buffers(sample_count) * sample_count * 8


def check_linkage_memory(sample_count: int, linkage: Linkage) -> None:
    """Raise MemoryError if a linkage that needs O(n²) memory cannot fit."""
    if linkage in ("average", "complete"):
        description = f"linkage={linkage!r} of {sample_count:,} samples"
        require_memory(_count_buffer_bytes(sample_count, linkage), description)


def _should_condense(sample_count: int, feature_count: int, linkage: Linkage) -> bool:
    byte_count = 4 * sample_count**2 + _count_buffer_bytes(sample_count, linkage)
    limit = get_working_memory_bytes() if linkage in ("single", "ward") else get_memory_limit() // 2
    return feature_count >= _MIN_CONDENSED_FEATURES and byte_count <= limit


def _merge_samples(
    create_source: SourceFactory, sample_count: int, linkage: Linkage, pair_cost: float
) -> Steps[Merges]:
    rows_per_step = _count_rows_per_step(pair_cost * sample_count)
    if linkage == "single":
        edges = yield from build_spanning_tree(create_source, sample_count, rows_per_step)
        if np.isinf(edges.weights).any():
            raise ValueError(NONFINITE_MESSAGE)
        # Joining each sample to its predecessor gives the same heights, and SciPy's tree for ties.
        return np.append(0, edges.targets[:-1]), edges.targets, edges.weights
    source = create_source(as_readonly_array(np.arange(sample_count)))
    tree = yield from chain.build_tree(source, sample_count, _UPDATE_RULES[linkage], rows_per_step)
    return tree.pairs[:, 0], tree.pairs[:, 1], tree.heights


def _merge_centroids(X: Array, linkage: int, server: RowServer, has_ties: Array) -> Steps[Merges]:
    """Ward's linkage in stages, between which the inactive slots are dropped."""
    split_centroids = create_split_centroids(X)
    indices, stages = np.arange(len(X)), []
    tree = chain.create_tree(len(X), count_stage_steps(len(X)), _CENTROID_BUFFER_COUNT)
    while True:
        rows = server.panel_rows = pack_centroids(
            split_centroids, indices, linkage, server.thread_count
        )
        clusters = Centroids(rows, split_centroids, indices, has_ties)
        yield  # The server starts workers for the new rows.
        rows_per_step = _count_rows_per_step(rows.panels.size)
        while not chain.advance_tree(clusters, linkage, tree, rows_per_step):
            yield
        if chain.is_imprecise(tree):
            del clusters, rows, tree, split_centroids
            return (yield from _merge_centroids(X, SCIPY_WARD, server, has_ties))
        stages.append((*indices[tree.pairs].T, tree.heights))
        active_slots = np.flatnonzero(tree.sizes)
        if len(active_slots) == 1:
            sources, targets, heights = map(np.concatenate, zip(*stages, strict=True))
            return sources, targets, heights
        indices = indices[active_slots]
        tree = chain.compact_tree(tree, active_slots, count_stage_steps(len(indices)))


def build_dendrogram(distances: PairwiseDistances, linkage: Linkage, n_jobs: int | None) -> Array:
    """Return the linkage matrix of the samples of ``distances``, which must be in float64."""
    distances, sample_count, server = (
        apply_scipy_rounding(distances),
        distances.shape[0],
        RowServer(n_jobs),
    )
    # Outside the tile, a row on demand costs a call from Python, so a matrix is preferred.
    width = (
        distances.X.shape[1] if isinstance(distances, DenseDistances) else _MIN_CONDENSED_FEATURES
    )
    if _should_condense(sample_count, width, linkage):
        create_source, pair_cost = compute_condensed_matrix(distances, n_jobs), _TRIANGLE_PAIR_COST
    else:
        create_source = partial(server.create_source, distances)
        pair_cost = 16 * distances.pair_cost
    merges = server.run_steps(_merge_samples(create_source, sample_count, linkage, pair_cost))
    matrix = mst_to_linkage_tree(*merges)
    distances.unscale(matrix[:, 2])
    return matrix


def _build_centroid_dendrogram(X: Array, has_ties: Array, n_jobs: int | None) -> Array:
    exponent = max(math.frexp(find_max_abs(X, n_jobs))[1] - _MAX_CENTROID_EXPONENT, 0)
    server = RowServer(n_jobs)
    steps = _merge_centroids(np.ldexp(X, -exponent) if exponent else X, WARD, server, has_ties)
    matrix = mst_to_linkage_tree(*server.run_steps(steps))
    with np.errstate(over="ignore"):
        matrix[:, 2] = np.ldexp(matrix[:, 2], exponent)
    return matrix


def _has_tied_heights(heights: Array) -> bool:
    """Whether two of the ascending ``heights`` are equal but for rounding, or most are 0.

    A few merges of duplicates do not count: the chain makes those in SciPy's order.
    """
    is_tied = heights[:-1] > heights[1:] * (1 - TIE_RTOL)
    return bool(is_tied.any() or heights[len(heights) // 2] == 0)


def build_ward_dendrogram(X: Array, n_jobs: int | None) -> Array:
    """Return the linkage matrix of a finite float64 X under Ward's linkage."""
    if len(X) >= _MIN_CENTROID_SAMPLES and not _should_condense(len(X), X.shape[1], "ward"):
        # Only a chain on samples rounds as SciPy does, and so breaks ties the same way.
        can_rebuild = _count_buffer_bytes(len(X), "ward") <= get_working_memory_bytes()
        has_ties = np.array([not can_rebuild])  # If it is set, the kernel skips the search.
        matrix = _build_centroid_dendrogram(X, has_ties, n_jobs)
        if not (can_rebuild and (has_ties[0] or _has_tied_heights(matrix[:, 2]))):
            return matrix
    distances = create_pairwise_distances(X, None, "euclidean", {}, n_jobs)
    assert distances is not None
    return build_dendrogram(distances, "ward", n_jobs)


def build_precomputed_dendrogram(matrix: Array, linkage: Linkage) -> Array:
    """Return the linkage matrix of a square distance matrix."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"Distance matrix should be square, got matrix of shape {matrix.shape}")
    steps = _merge_samples(read_square_matrix(matrix), len(matrix), linkage, _TRIANGLE_PAIR_COST)
    return mst_to_linkage_tree(*RowServer(1).run_steps(steps))
