"""Candidates for the rows of a `ChunkedArray`, which are bounded where they are stored."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...._distances.magnitudes import SQUARE_EXPONENTS, MagnitudeRange
from ...._distances.spec import FLOAT64
from ...._execution.chunked import Chunk, ChunkedArray
from ...._typing import Array
from ...._validation.arrays import as_readonly_array
from ...._validation.labels import Partition
from ..._unsupervised.centroids import find_included_magnitude_range
from ..centroids import compute_centroids
from .bounds import (
    MomentBounds,
    add_quadratic_forms,
    create_bounds,
    find_candidates,
    get_form_shape,
    sum_second_moments,
)
from .cluster_order import SortedClusters, sort_by_cluster
from .cost_model import find_form_eligible_clusters

_MAX_CANDIDATES_PER_ROW = 16  # The client holds them all.
_MAX_FORM_VALUES = 1 << 23  # Every task receives them all.


class CandidatePairs(NamedTuple):
    """Row ``rows[i]`` needs its exact sum over cluster ``clusters[i]``."""

    rows: Array
    clusters: Array


def _sort_chunk(chunk: Chunk, codes: Array, weights: Array | None, sizes: Array) -> SortedClusters:
    partition = Partition(as_readonly_array(codes, np.intp), sizes, weights, len(codes))
    return sort_by_cluster(as_readonly_array(chunk.X, FLOAT64), partition)


def _as_readonly_bounds(bounds: MomentBounds) -> MomentBounds:
    """Arrays may reach a Dask worker writable, for which the kernels would compile again."""
    centers, offsets = map(as_readonly_array, bounds[:2])
    factors, forms = (
        pair and (as_readonly_array(pair[0]), as_readonly_array(pair[1])) for pair in bounds[3:]
    )
    return MomentBounds(centers, offsets, bounds.tolerance, factors, forms)


def _accumulate_second_moments(
    chunk: Chunk,
    codes: Array,
    weights: Array | None,
    sizes: Array,
    bounds: MomentBounds,
    selected: Array,
    total: Array,
) -> None:
    clusters = _sort_chunk(chunk, codes, weights, sizes)
    indices = np.flatnonzero(clusters.row_counts[selected])
    if len(indices):
        moments, starts = sum_second_moments(
            clusters, _as_readonly_bounds(bounds), selected[indices], n_jobs=1
        )
        total[indices] += np.add.reduceat(moments, starts[:-1])


def _list_chunk_candidates(
    chunk: Chunk, codes: Array, sizes: Array, bounds: MomentBounds
) -> CandidatePairs | None:
    clusters = _sort_chunk(chunk, codes, None, sizes)
    positions, all_clusters = np.arange(len(clusters.order)), np.arange(len(sizes), dtype=np.int32)
    rows, sources = [positions[:0]], [all_clusters[:0]]
    for targets, starts in find_candidates(clusters, _as_readonly_bounds(bounds), positions, 1):
        rows.append(chunk.start + clusters.order[targets])
        sources.append(all_clusters.repeat(np.diff(starts)))
        # The constant allows for a short chunk of atypical rows.
        if sum(map(len, rows)) > _MAX_CANDIDATES_PER_ROW * (len(codes) + 1024):
            return None
    return CandidatePairs(np.concatenate(rows), np.concatenate(sources))


def find_chunked_candidates(
    X: ChunkedArray, partition: Partition, relative_error: float = 0
) -> CandidatePairs | None:
    """None if squares of X leave the range of float64, or if too many candidates remain.

    The values of X may be wrong by ``relative_error`` times the greatest magnitude.
    """
    codes, sizes, weights, _ = partition
    magnitudes = MagnitudeRange(*find_included_magnitude_range(X, codes))
    if magnitudes.select_exponent(SQUARE_EXPONENTS) != 0:
        return None
    centroids = compute_centroids(X.array, partition, X.n_jobs)
    bounds = create_bounds(centroids, X.shape[0], FLOAT64, relative_error * magnitudes.largest)
    row_counts, n_features = np.bincount(codes[codes >= 0]), X.shape[1]
    is_eligible = find_form_eligible_clusters(row_counts, centroids.variances, n_features, FLOAT64)
    selected = np.flatnonzero(is_eligible)
    shape = len(selected), *get_form_shape(n_features, FLOAT64)
    codes = codes.astype(np.min_scalar_type(-len(sizes)))  # They are sent in the task graph.
    if 0 < np.prod(shape) <= _MAX_FORM_VALUES:
        moments = X.reduce(
            _accumulate_second_moments,
            partial(np.zeros, shape),
            partial(np.sum, axis=0),
            sizes,
            bounds,
            selected,
            aligned=(codes, weights),
        )
        starts = np.arange(len(selected) + 1)
        bounds = add_quadratic_forms(bounds, np.array(moments), starts, selected, X.n_jobs)
    results = list(X.map(_list_chunk_candidates, sizes, bounds, aligned=(codes,)))
    if any(result is None for result in results):
        return None
    return CandidatePairs(*map(np.concatenate, zip(*results, strict=True)))
