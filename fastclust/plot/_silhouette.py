"""The silhouette diagram."""

from numbers import Integral
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .. import metrics
from .._distances.metric_specs import is_precomputed
from .._typing import Array, MetricLike
from .._validation.arrays import is_dask
from .._validation.labels import as_partition, encode_labels
from .._validation.parameters import make_parameter_error
from ..cluster._subsample import draw_stratified_subsample
from ..metrics._silhouette.subset import compute_subset_silhouettes
from ..metrics._silhouette.sums import get_row_weights
from ..selection._scores import MAX_EXACT_SILHOUETTE_ROWS
from ._style import (
    compute_band_starts,
    estimate_text_inches,
    get_axes,
    get_cluster_colors,
    label_bands,
)

_DEFAULT_SAMPLE_SIZE = 2000
_MAX_STEPS = 400


def _resolve_sample_size(sample_size: Any, row_count: int, can_sample: bool) -> int:
    if sample_size == "auto":
        return (
            _DEFAULT_SAMPLE_SIZE
            if can_sample and row_count > MAX_EXACT_SILHOUETTE_ROWS
            else row_count
        )
    if sample_size is None:
        return row_count
    if not (isinstance(sample_size, Integral) and int(sample_size) >= 1):
        expected = "'auto', None or an int in the range [1, inf)"
        raise make_parameter_error("sample_size", "silhouette_diagram", expected, sample_size)
    return int(sample_size)


def _draw_band(ax: Axes, values: Array, start: float, size: int, color: Array) -> None:
    edges = np.unique(np.linspace(0, len(values), _MAX_STEPS + 1).astype(int))
    steps = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
    # The outline keeps a cluster visible that is under a pixel tall.
    style: dict[str, Any] = {"facecolor": color, "edgecolor": color, "linewidth": 0.6}
    ax.stairs(
        steps, start + edges * size / len(values), orientation="horizontal", fill=True, **style
    )


def silhouette_diagram(
    X: Any,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    noise_label: Any = None,
    sample_size: int | Literal["auto"] | None = "auto",
    n_jobs: int | None = None,
    ax: Axes | None = None,
    **kwds: Any,
) -> Axes:
    """Draw each cluster's sorted silhouettes, and their overall mean (Rousseeuw 1987).

    The caption counts the rows that were left out, and those that were sampled.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
    metric, noise_label, n_jobs, **kwds
        As for `silhouette_samples`.
    sample_size : int, "auto" or None
        About how many rows to draw, from a fixed sample that is stratified by cluster. Each
        one's silhouette is exact. "auto" is 2,000 beyond 50,000 rows in memory, and None is all.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import plot
    >>> plot.silhouette_diagram(*load_iris(return_X_y=True)).get_title()
    'Mean silhouette 0.503'
    """
    label_codes, classes = encode_labels(labels)
    row_count = len(label_codes)
    partition = as_partition(labels, row_count, kwds.get("sample_weight"), noise_label)
    codes, included = partition.codes, np.flatnonzero(partition.codes >= 0)
    can_sample = not (is_dask(X) or is_precomputed(metric))
    sample_size = _resolve_sample_size(sample_size, len(included), can_sample)
    sample = draw_stratified_subsample([codes[included]], sample_size, seed=0, rows_per_cluster=20)
    rows = included[sample[0]]
    is_sampled = len(rows) < len(included)
    if is_sampled and can_sample:
        options = {key: value for key, value in kwds.items() if key != "sample_weight"}
        values = compute_subset_silhouettes(X, partition, rows, metric, options, n_jobs)
    else:
        values = metrics.silhouette_samples(
            X, labels, metric=metric, noise_label=noise_label, n_jobs=n_jobs, **kwds
        )[rows]
    weights = get_row_weights(partition)[rows]
    cluster_means = np.bincount(codes[rows], weights * values) / np.bincount(codes[rows], weights)
    mean = np.average(cluster_means, weights=partition.sizes)

    _, first_indices, sizes = np.unique(codes[included], return_index=True, return_counts=True)
    names = classes[label_codes[included[first_indices]]]
    texts = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
    ax = get_axes(ax, 5.4 + estimate_text_inches(texts), 1 + 0.24 * min(len(sizes), 40))
    sorted_values = values[np.lexsort((-values, codes[rows]))]
    groups = np.split(sorted_values, np.bincount(codes[rows]).cumsum()[:-1])
    starts, total = compute_band_starts(sizes)
    for code, group in enumerate(groups):
        _draw_band(ax, group, starts[code], sizes[code], get_cluster_colors(code))
    ax.axvline(mean, color="0.2", linestyle="--", linewidth=1)
    low, high = min(values.min(), 0), max(values.max(), 0.1)
    margin = 0.03 * (high - low)
    ax.set(xlim=(low - margin, high + margin), ylim=(total, 0), ylabel="cluster (rows)")
    label_bands(ax, starts + sizes / 2, sizes, texts)
    caption = ["silhouette"]
    if is_sampled:
        caption.append(f"Stratified sample of {len(rows):,} of {len(included):,} rows")
    if excluded_count := row_count - len(included):
        fraction = excluded_count / row_count
        caption.append(f"{excluded_count:,} of {row_count:,} rows ({fraction:.1%}) left out")
    ax.set_xlabel("\n".join(caption))
    ax.set_title(
        f"Mean silhouette about {mean:.2f}" if is_sampled else f"Mean silhouette {mean:.3f}"
    )
    return ax
