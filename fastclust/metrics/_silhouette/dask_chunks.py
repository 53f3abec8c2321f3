"""The silhouette of a Dask array: chunk by chunk where the metric allows, else by groups."""

from typing import Any

import dask.array as da
import numpy as np

from ..._distances import check_metric_name, get_metric_spec
from ..._distances.magnitudes import SQUARE_EXPONENTS, MagnitudeRange
from ..._distances.metric_specs import SPECS_BY_NAME, is_precomputed, simplify_spec
from ..._distances.precomputed import PrecomputedDistances
from ..._distances.preprocessing import (
    get_cosine_resolution,
    normalize_rows,
)
from ..._distances.samples import get_unfitted_spec, map_error_row_indices
from ..._distances.spec import FLOAT64, GENERIC_SPEC
from ..._distances.whitening import fit_whitening, needs_alignment
from ..._execution.chunked import Chunk
from ..._execution.dask_chunks import compute_dask_tasks
from ..._execution.limits import require_memory
from ..._typing import Array
from ..._validation.arrays import (
    as_readonly_array,
    check_finite,
    get_float_dtype,
    is_sparse,
)
from ..._validation.chunked import as_chunked_array
from ..._validation.labels import Partition, select_included_rows
from ..._validation.precomputed import check_diagonal, check_matrix_structure
from .centroids import Centroids, compute_centroid_sums, compute_centroids
from .dask_groups import compute_grouped_sums
from .dispatch import subtract_self_distances
from .row_blocks import make_row_block_sums_function
from .sums import DistanceSums, compute_silhouette_values, compute_within_means
from .weights import exclude_rows, find_dominant_rows, scale_weights


def load_rows(X: Any) -> Array:
    require_memory(X.nbytes, "The silhouette of a Dask array with extreme values")
    return np.asarray(compute_dask_tasks(X))


def compute_chunked_silhouettes(
    X: Any, partition: Partition, metric: Any, options: dict[str, Any]
) -> tuple[Array, np.dtype[Any]] | None:
    """The silhouettes of the included rows of a Dask or in-memory X, and scikit-learn's dtype.

    None if X has extreme values that only the methods of one process can take.
    """
    check_metric_name(metric)
    chunked = as_chunked_array(X)
    spec = get_metric_spec(metric, options) or GENERIC_SPEC
    included, included_partition = select_included_rows(partition)
    dtype = get_float_dtype(X) if is_precomputed(metric) else spec.get_dtype(X)
    spec, rows = simplify_spec(spec, options), X if included is None else X[included]
    exponent: int | None = 0
    if spec.degree == 2 or options.get("squared"):
        exponent = _select_exponent(rows)
    if exponent is None or (exponent and (chunked.is_local or spec.degree != 2)):
        return None
    if (key := spec.fitted_option) and get_unfitted_spec(rows, metric, options):
        options = {key: fit_whitening(rows, spec, included_partition.weights)}
        if needs_alignment(rows, options[key]):
            return None

    def compute_sums(weighted: Partition) -> tuple[DistanceSums, int]:
        if is_precomputed(metric) or (not chunked.is_local and spec.centroid_factor):
            return compute_chunked_sums(X, weighted, metric, spec.name, exponent), 0
        return compute_grouped_sums(chunked, weighted, metric, options)

    partition = scale_weights(partition)
    sums, sum_exponent = compute_sums(partition)
    included_partition = select_included_rows(partition)[1]
    within = compute_within_means(
        sums, included_partition.sizes[included_partition.codes], included_partition.weights
    )
    if len(dominant := find_dominant_rows(included_partition)):
        others = exclude_rows(partition, dominant if included is None else included[dominant])
        (own, _), own_exponent = compute_sums(others)
        means = own[dominant] / others.sizes[included_partition.codes[dominant]]
        within[dominant] = np.ldexp(means, own_exponent - sum_exponent)
    resolution = get_cosine_resolution(X.dtype) if spec.is_angular else 0
    return compute_silhouette_values(within, sums.nearest, resolution), dtype


def _select_exponent(X: Any) -> int | None:
    """The scale at which the squares of X are in range. Non-finite values are refused later."""
    magnitudes = abs((X.data if is_sparse(X) else X).astype(FLOAT64))
    usable = (magnitudes > 0) & (magnitudes < np.inf)
    extrema = np.where(usable, magnitudes, np.inf).min(), np.where(usable, magnitudes, 0).max()
    return MagnitudeRange(*compute_dask_tasks(extrema)).select_exponent(SQUARE_EXPONENTS)


def compute_chunked_sums(
    X: Any, partition: Partition, metric: Any, name: str, exponent: int
) -> DistanceSums:
    """The sums of the included rows, from a precomputed matrix or from the clusters' centers."""
    row_indices = np.arange(len(X))
    if is_precomputed(metric):
        tolerance = check_matrix_structure(X)
        chunk_sums = as_chunked_array(X).map(
            _compute_matrix_sums, partition, tolerance, aligned=(row_indices,)
        )
        return DistanceSums(*np.hstack(list(chunk_sums)))
    included, included_partition = select_included_rows(partition)
    rows, row_indices = (X, row_indices) if included is None else (X[included], included)
    embedding_options = {"metric": name, "exponent": exponent}
    sources = rows.map_blocks(
        _embed_rows,
        da.from_array(row_indices[:, None], (rows.chunks[0], 1)),
        side=1,
        **embedding_options,
        chunks=(rows.chunks[0], X.shape[1] + 2),
        meta=np.empty((0, 0)),
    )
    centroids = compute_centroids(sources, included_partition, None)
    aligned = row_indices, included_partition.codes, included_partition.weights
    chunk_sums = as_chunked_array(rows).map(
        _compute_chunk_centroid_sums, centroids, embedding_options, aligned=aligned
    )
    return DistanceSums(*np.hstack(list(chunk_sums)))


def _compute_matrix_sums(
    chunk: Chunk, rows: Array, partition: Partition, tolerance: float
) -> DistanceSums:
    block = chunk.X
    check_diagonal(block[np.arange(len(rows)), rows], tolerance)
    included = np.flatnonzero(partition.codes[rows] >= 0)
    return make_row_block_sums_function(PrecomputedDistances(block, None, tolerance), partition, 1)(
        included, partition.codes[rows[included]]
    )


def _embed_rows(X: Array, rows: Array, side: int, metric: str, exponent: int) -> Array:
    """Rows whose squared distances, across sides, are a multiple of the metric's."""
    if not np.isfinite(X).all():
        check_finite(X)
    out = np.zeros((len(X), X.shape[1] + 2))
    spec = SPECS_BY_NAME[metric]
    if not spec.is_angular:
        out[:, :-2] = np.ldexp(X, -exponent, dtype=FLOAT64)
    elif len(X):
        with map_error_row_indices(rows.ravel()):
            out[:, :-2], out[:, side - 2] = normalize_rows(
                as_readonly_array(X, FLOAT64), spec, "X", FLOAT64, 1
            )
    return out


def _compute_chunk_centroid_sums(
    chunk: Chunk,
    rows: Array,
    codes: Array,
    weights: Array | None,
    centroids: Centroids,
    embedding_options: dict[str, Any],
) -> DistanceSums:
    targets = _embed_rows(chunk.X, rows, 0, **embedding_options)
    factor = SPECS_BY_NAME[embedding_options["metric"]].centroid_factor or 1
    return subtract_self_distances(
        compute_centroid_sums(targets, codes, centroids, factor, 1), targets[:, -2], weights
    )
