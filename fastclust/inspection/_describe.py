"""What each cluster is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._distances.encoding import encode_samples
from .._distances.metric_specs import is_precomputed
from .._distances.samples import create_sample_distances
from .._results import Axis, ReportMixin, Table, read_sample_names
from .._typing import Array, MetricName
from .._validation.arrays import is_sparse
from .._validation.chunked import as_in_memory_matrix
from .._validation.columns import read_columns
from .._validation.containers import is_instance_of
from .._validation.conversion import report_nonfinite_columns
from .._validation.labels import (
    as_partition,
    encode_labels,
    find_noise_categories,
    select_included_rows,
)
from .._validation.parameters import make_parameter_error
from ._neighbors import ClusterDistances, compute_cluster_distances
from ._profile import compute_profile

_SUMMARIZED_FEATURE_COUNT = 3


@dataclass(frozen=True, eq=False)
class ClusterDescription(ReportMixin):
    """The result of `describe_clusters`. Each table is a dict of equal-length arrays.

    Attributes
    ----------
    clusters, sizes : ndarray of shape (n_clusters,)
        The sorted labels, and each one's number of rows.
    profile : dict of str to ndarray
        A row for each ``cluster`` and ``feature``, or each ``category`` of a feature that is
        not numeric. ``mean`` is in the cluster and ``rest_mean`` in the other clusters; for a
        category they are fractions. ``effect`` is their difference in standard deviations of
        the feature, and ``rank`` counts from its greatest absolute value. ``size`` is the
        cluster's.
    exemplars : dict of str to ndarray
        Each ``cluster``'s most typical rows, by ``rank``: those with the least
        ``mean_distance`` to its other rows. ``row`` is a position in X and ``name`` its index.
    samples : dict of str to ndarray
        For each row of X: its ``cluster``, its ``silhouette``, the other cluster at the least
        mean distance (``nearest_cluster``), and the ``margin`` by which that mean exceeds the
        one to its own. Noise has NaN, and is its own nearest cluster.
    metric : str or callable
        The metric of those distances.
    sample_names : ndarray of shape (n_samples,) or None
        The index of a pandas frame.
    """

    clusters: Array
    sizes: Array
    profile: Table = field(repr=False)
    exemplars: Table = field(repr=False)
    samples: Table = field(repr=False)
    metric: Any
    sample_names: Array | None = field(repr=False)
    _index_names: tuple[Any, ...] = field(repr=False)

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "profile": (),
        "exemplars": (),
        "samples": ("sample",),
        "sizes": ("cluster",),
    }

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        top = {
            name: values.reshape(len(self.clusters), -1)[:, :_SUMMARIZED_FEATURE_COUNT]
            for name, values in self.profile.items()
        }
        descriptions = [
            ", ".join(map(_format_effect, *columns, strict=True))
            for columns in zip(top["feature"], top["category"], top["effect"], strict=True)
        ]
        table = {"cluster": self.clusters, "size": self.sizes, "features": np.array(descriptions)}
        return f"{len(self.clusters)} clusters, with effects in standard deviations", table, ()


def _format_effect(feature: Any, category: Any, effect: float) -> str:
    return f"{feature} {effect:+.1f}" if category is None else f"{feature}={category} {effect:+.1f}"


def _read_features(X: Any) -> tuple[Any, Array]:
    """X as a numeric matrix, or else as a list of columns, and the names of its features."""
    if is_instance_of(X, "xarray", "DataArray") and X.ndim == 2:
        X = X.to_pandas()
    try:
        features = as_in_memory_matrix(X, "describe_clusters")
        is_numeric = not any(map(_is_categorical, getattr(X, "dtypes", ())))
    except ValueError:
        is_numeric = False
    if not is_numeric:
        features = read_columns(X, "X", "gower")
    names = getattr(X, "column_names", getattr(X, "columns", None))
    if names is None:
        return features, np.arange(features.shape[1] if is_numeric else len(features))
    return features, np.fromiter(names, object, len(names))


def _is_categorical(dtype: Any) -> bool:
    """Such a column may hold numbers, or text that converts to numbers, but has no mean."""
    return str(dtype).lower().startswith(("cat", "enum", "str"))


def _select_exemplars(codes: Array, own_mean: Array, count: int) -> tuple[Array, Array]:
    """The indices of each cluster's ``count`` most central rows, and their ranks."""
    order = np.lexsort([own_mean, codes])
    ranks = np.arange(len(order)) - codes[order].searchsorted(codes[order])
    return order[ranks < count], ranks[ranks < count] + 1


@report_nonfinite_columns
def describe_clusters(
    X: Any,
    labels: ArrayLike,
    *,
    metric: MetricName | Literal["auto"] | Callable[..., float] = "auto",
    noise_label: Any = None,
    n_exemplars: int = 3,
    n_jobs: int | None = None,
    **kwds: Any,
) -> ClusterDescription:
    """Find what sets each cluster apart, its typical rows, and how well each row fits.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        Columns may be numeric, boolean, categorical or text. Missing values are skipped.
    labels : array-like of shape (n_samples,)
        Each row's cluster, of any type, in the order of X's rows.
    metric : str or callable
        For the exemplars and silhouettes. "auto" is "gower" if X has a column that is not
        numeric, else "nan_euclidean" if it has missing values, else "euclidean".
    noise_label : object, optional
        Rows with this label are left out.
    n_exemplars : int
        The number of typical rows to list for each cluster.
    n_jobs : int, optional
        Threads. The default is all available cores.
    **kwds
        Options of the metric.

    Returns
    -------
    ClusterDescription

    Examples
    --------
    >>> import pandas as pd
    >>> from fastclust import describe_clusters
    >>> X = pd.DataFrame({"age": [20, 25, 60, 70], "plan": ["free", "free", "free", "paid"]})
    >>> print(describe_clusters(X, ["new", "new", "old", "old"]))
    2 clusters, with effects in standard deviations
    cluster  size                                  features
        new     2  age -2.0, plan=free +1.2, plan=paid -1.2
        old     2  age +2.0, plan=paid +1.2, plan=free -1.2
    """
    if not (isinstance(n_exemplars, Integral) and n_exemplars >= 0):
        expected = "an int in the range [0, inf)"
        raise make_parameter_error("n_exemplars", "describe_clusters", expected, n_exemplars)
    if is_precomputed(metric):
        raise ValueError("describe_clusters requires features; got metric='precomputed'.")
    features, feature_names = _read_features(X)
    is_mixed = isinstance(features, list)
    row_count = len(features[0].values) if is_mixed else features.shape[0]
    label_codes, classes = encode_labels(labels)
    is_cluster = (
        np.ones(len(classes), bool)
        if noise_label is None
        else ~find_noise_categories(classes, noise_label)
    )
    clusters = classes[is_cluster]
    if len(clusters) < 2:
        raise ValueError(f"labels must have 2 clusters or more; got {len(clusters)}.")
    included, partition = select_included_rows(
        as_partition(np.where(is_cluster[label_codes], label_codes, -1), row_count, None, -1)
    )
    rows = np.arange(row_count) if included is None else included

    resolved_metric: Any = metric
    if metric == "auto":
        has_nan = not (is_mixed or is_sparse(features)) and np.isnan(features.min())
        resolved_metric = "gower" if is_mixed else "nan_euclidean" if has_nan else "euclidean"
    matrix, encoded_metric, _ = encode_samples(X if is_mixed else features, resolved_metric)
    distances = create_sample_distances(
        as_in_memory_matrix(matrix, "describe_clusters"),
        included,
        None,
        encoded_metric,
        kwds,
        n_jobs,
    )
    means = compute_cluster_distances(distances, partition, n_jobs)

    if included is not None and is_mixed:
        features = [column._replace(values=column.values[included]) for column in features]
    elif included is not None:
        features = features[included]
    sample_names, index_names = read_sample_names(X)
    indices, ranks = _select_exemplars(partition.codes, means.own_mean, n_exemplars)
    return ClusterDescription(
        clusters=clusters,
        sizes=partition.sizes.astype(np.int64),
        profile=compute_profile(features, feature_names, partition, clusters),
        exemplars={
            "cluster": clusters[partition.codes[indices]],
            "rank": ranks,
            "row": rows[indices],
            "name": rows[indices] if sample_names is None else sample_names[rows[indices]],
            "mean_distance": means.own_mean[indices],
        },
        samples=_tabulate_samples(classes[label_codes], clusters, rows, means),
        metric=resolved_metric,
        sample_names=sample_names,
        _index_names=index_names,
    )


def _tabulate_samples(
    labels: Array, clusters: Array, rows: Array, means: ClusterDistances
) -> Table:
    table = {
        "cluster": labels,
        "silhouette": np.full(len(labels), np.nan),
        "nearest_cluster": labels.copy(),
        "margin": np.full(len(labels), np.nan),
    }
    table["silhouette"][rows] = means.silhouette
    table["nearest_cluster"][rows] = clusters[means.nearest_code]
    table["margin"][rows] = means.nearest_mean - means.own_mean
    return table
