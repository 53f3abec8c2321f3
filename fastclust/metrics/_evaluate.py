"""Many scores of many labelings, sharing the work."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sized
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._distances.cuda import can_score_on_device
from .._distances.encoding import encode_samples
from .._distances.metric_specs import has_centroids
from .._execution.progress import Progress
from .._typing import Array, MatrixLike, MetricLike
from .._validation.arrays import is_dask
from .._validation.chunked import as_chunked_array, load_if_dask
from .._validation.conversion import report_nonfinite_columns
from .._validation.device_arrays import accept_device_arrays
from .._validation.label_formats import flatten_label_column
from .._validation.labels import Partition, as_partition, has_enough_clusters
from ._distance_scores import PartitionGroup
from ._score_specs import ScoreName, ScoreSpec, select_scores
from ._supervised.contingency_table import compute_contingency_table, read_labels
from ._unsupervised.extended_array import round_to_float64
from ._unsupervised.scatter import compute_scatter


def _split_labelings(labelings: Any, n_samples: int | None) -> tuple[list[Any] | None, list[Any]]:
    """The labelings' names, if they have any, and the labelings."""
    if isinstance(labelings, Mapping):
        return list(labelings), list(labelings.values())
    if hasattr(labelings, "columns"):
        # The ``columns`` of a pyarrow table are its arrays.
        names = list(
            labelings.column_names
            if hasattr(type(labelings), "column_names")
            else labelings.columns
        )
        return names, [labelings[name] for name in names]
    labelings = load_if_dask(labelings)
    if len(labelings) == 0:
        raise ValueError("labelings is empty.")
    # Each item of several labelings is a sequence; a single label is not.
    first = next(iter(labelings))
    is_label = (
        not isinstance(first, Sized)
        or isinstance(first, str | bytes | Enum)
        or getattr(first, "ndim", 1) == 0
        or hasattr(first, "as_py")
        or (isinstance(first, tuple) and getattr(labelings, "ndim", 0) == 1)
        or (n_samples != 1 and not is_dask(first) and len(first) == 1)
    )
    return None, [labelings] if is_label else list(labelings)


def read_label_column(labels: Any) -> Any:
    """Labels in memory, with an (n, 1) column flattened as `silhouette_score` does."""
    return flatten_label_column(load_if_dask(labels))


def compute_noise_fraction(partition: Partition) -> float:
    """The fraction of the total weight that is in no cluster."""
    if partition.weights is None:
        return (len(partition.codes) - partition.n_included) / len(partition.codes)
    with np.errstate(under="ignore"):
        weights = partition.weights / partition.weights.max()
    return float(weights[partition.codes < 0].sum() / weights.sum())


def _group_by_excluded_rows(partitions: list[Partition]) -> Iterable[list[int]]:
    """The indices of the partitions that can be scored, grouped by the rows they exclude."""
    groups = defaultdict(list)
    for index, partition in enumerate(partitions):
        if has_enough_clusters(partition):
            groups[np.packbits(partition.codes >= 0).tobytes()].append(index)
    return groups.values()


@accept_device_arrays
@report_nonfinite_columns
def evaluate(
    X: MatrixLike | None,
    labelings: ArrayLike | Iterable[ArrayLike] | Mapping[Any, ArrayLike],
    *,
    labels_true: ArrayLike | None = None,
    scores: ScoreName | Iterable[ScoreName] | None = None,
    metric: MetricLike = "euclidean",
    sample_weight: ArrayLike | None = None,
    noise_label: object = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> dict[str, Array]:
    """Score several labelings of the same samples, computing the distances once for all.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features), or None
        None serves if only label scores are requested.
    labelings : array-like of shape (n_labelings, n_samples), dict or frame
        A dict's keys or a frame's columns name the labelings. One labeling alone works too.
    labels_true : array-like of shape (n_samples,), optional
        What the label scores compare each labeling with.
    scores : str or list of str, optional
        Of X: "silhouette", "dunn", "dbcv", "inertia", "calinski_harabasz", "davies_bouldin".
        Of the labels: "rand", "adjusted_rand", "fowlkes_mallows", "mutual_info",
        "normalized_mutual_info", "adjusted_mutual_info", "homogeneity", "completeness",
        "v_measure", "accuracy". The default is those of X but "dunn" and "dbcv" and, given
        ``labels_true``, ARI, NMI and AMI.
    metric, **kwds
        For the silhouette and the Dunn index. The other scores of X are Euclidean.
    sample_weight, noise_label, n_jobs
        As in `silhouette_samples`.

    Returns
    -------
    dict of str to ndarray of shape (n_labelings,)
        "name" if the labelings have names, "n_clusters", "noise_fraction" (of the total
        weight) if ``noise_label`` is given, then each score. A score that compares clusters is
        NaN for one cluster or for singletons only. One that divides by zero takes its limit,
        and one outside the range of float64 is rounded to infinity or 0.

    Examples
    --------
    >>> from fastclust.metrics import evaluate
    >>> evaluate([[0], [1], [4], [5]], [[0, 0, 1, 1], [0, 1, 1, 1]])["calinski_harabasz"].round(2)
    array([32.  ,  1.92])
    """
    available_inputs = set() if labels_true is None else {"labels_true"}
    if X is not None:
        X, metric, _ = encode_samples(X, metric)
        available_inputs.add("distances")
        if has_centroids(metric):
            available_inputs.add("centroids")
    specs = select_scores(scores, available_inputs)
    rows = None
    matrix: Any = X
    if X is not None and not can_score_on_device(X, metric, kwds):
        rows = as_chunked_array(X, n_jobs)
        matrix = rows.array
    keys, columns = _split_labelings(labelings, None if X is None else matrix.shape[0])
    columns = [read_label_column(labels) for labels in columns]
    n_samples = len(columns[0]) if X is None else matrix.shape[0]
    partitions = [as_partition(labels, n_samples, sample_weight, noise_label) for labels in columns]
    table = {} if keys is None else {"name": np.fromiter(keys, object)}
    table["n_clusters"] = np.array([len(partition.sizes) for partition in partitions])
    if noise_label is not None:
        table["noise_fraction"] = np.array([compute_noise_fraction(p) for p in partitions])
    specs_by_input: dict[str, dict[str, ScoreSpec]] = defaultdict(dict)
    for name, spec in specs.items():
        table[name] = np.full(len(partitions), np.nan)
        specs_by_input[spec.requires][name] = spec
    if distance_specs := specs_by_input["distances"]:
        for indices in _group_by_excluded_rows(partitions):
            group = PartitionGroup(matrix, [partitions[i] for i in indices], metric, kwds, n_jobs)
            for name, spec in distance_specs.items():
                table[name][indices] = spec.compute(group)
    centroid_specs = specs_by_input["centroids"]
    if centroid_specs and rows is None:  # X is on a GPU, and these scores run on the CPU.
        rows = as_chunked_array(X, n_jobs)
    if label_specs := specs_by_input["labels_true"]:
        true_encoding = read_labels(read_label_column(labels_true), "labels_true", n_jobs)
    with Progress(len(partitions), "Scores") as progress:
        for index, partition in enumerate(partitions):
            if rows is not None and centroid_specs and partition.n_included:
                scatter = compute_scatter(rows, partition)
                is_comparable = has_enough_clusters(partition)
                for name, spec in centroid_specs.items():
                    if is_comparable or not spec.compares_clusters:
                        table[name][index] = round_to_float64(spec.compute(scatter))
            if label_specs and partition.n_included:
                counts = compute_contingency_table(
                    true_encoding, columns[index], sample_weight, noise_label, n_jobs
                )
                for name, spec in label_specs.items():
                    table[name][index] = spec.compute(counts)
            progress.advance()
    return table
