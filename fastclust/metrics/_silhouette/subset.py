"""The exact silhouettes of some rows, against all rows."""

from typing import Any

import numpy as np

from ..._distances.cuda import move_to_selected_device
from ..._distances.encoding import encode_samples
from ..._distances.samples import create_sample_distances
from ..._typing import Array
from ..._validation.arrays import check_lengths
from ..._validation.chunked import as_in_memory_matrix
from ..._validation.conversion import report_nonfinite_columns
from ..._validation.labels import Partition, check_cluster_count, select_included_rows
from .dispatch import compute_row_silhouettes, make_sample_sums_function, subtract_self_distances
from .weights import scale_weights


@report_nonfinite_columns
def compute_subset_silhouettes(
    X: Any,
    partition: Partition,
    rows: Array,
    metric: Any,
    options: dict[str, Any],
    n_jobs: int | None,
) -> Array:
    """``rows`` are indices into X of rows that ``partition`` includes."""
    X, metric, _ = encode_samples(X, metric)
    X = as_in_memory_matrix(X, "sample_size")
    check_lengths(X.shape[0], len(partition.codes))
    check_cluster_count(partition)
    included, partition = select_included_rows(partition)
    distances = create_sample_distances(X, included, partition.weights, metric, options, n_jobs)
    distances = move_to_selected_device(distances)
    partition = scale_weights(partition)
    rows = rows if included is None else np.searchsorted(included, rows)
    compute_sums = make_sample_sums_function(distances, partition, len(rows), n_jobs)
    sums = subtract_self_distances(
        compute_sums(rows, partition.codes[rows]),
        None if distances.zero_rows is None else distances.zero_rows[rows],
        None if partition.weights is None else partition.weights[rows],
    )
    return compute_row_silhouettes(distances, partition, rows, sums, n_jobs)
