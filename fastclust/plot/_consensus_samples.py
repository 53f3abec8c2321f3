"""Each sample's item consensus, and the lookups that figures of one K share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter
from sklearn.utils.validation import check_is_fitted

from .._typing import Array
from ..consensus import ConsensusClustering, ConsensusResult
from ._style import (
    LITERAL,
    add_legend,
    compute_band_starts,
    estimate_text_inches,
    get_axes,
    get_cluster_colors,
    label_bands,
    select_evenly,
)

_MAX_NAMED_ROWS = 50
_MAX_BARS_PER_CLUSTER = 300


def get_result(model: ConsensusClustering, k: int | None) -> ConsensusResult:
    check_is_fitted(model, "results_")
    k = model.n_clusters_ if k is None else k
    if k not in model.results_:
        raise ValueError(f"K={k} was not fitted. The choices are {list(model.results_)}.")
    return model.results_[k]


def get_sample_labels(result: ConsensusResult, rows: Array) -> list[str]:
    """The names of ``rows``, if those are all rows that are not noise, and few enough to read."""
    is_complete = len(rows) >= np.count_nonzero(result.labels >= 0)
    if result.sample_names is None or not is_complete or len(rows) > _MAX_NAMED_ROWS:
        return []
    return [str(name) for name in result.sample_names[rows]]


def set_sample_labels(axis: Any, texts: list[str], positions: Any = None, **style: Any) -> None:
    positions = range(len(texts)) if positions is None else positions
    ax = axis.axes
    length = ax.bbox.width if axis is ax.xaxis else ax.bbox.height
    font_size = min(7, 0.8 * 72 * length / ax.figure.dpi / max(len(texts), 1))
    axis.set_ticks(positions, texts, fontsize=font_size, **style, **LITERAL)


def _create_bars(edges: Array, widths: Array, colors: Array) -> PolyCollection:
    x = np.outer(widths, [0, 1, 1, 0])
    y = np.column_stack([edges[:-1], edges[:-1], edges[1:], edges[1:]])
    return PolyCollection(np.dstack([x, y]), color=colors, linewidths=0.3)  # type: ignore[arg-type]


def draw_item_consensus(
    model: ConsensusClustering, k: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each sample's item consensus, and each cluster's consensus.

    A sample's bar extends right by its mean consensus with its own cluster, and left by that
    with the nearest other cluster, in that cluster's color. A cluster of more than 300 rows is
    drawn from evenly spaced ranks.

    Parameters
    ----------
    model : ConsensusClustering
        A fitted estimator.
    k : int, optional
        The chosen K by default.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import ConsensusClustering, plot
    >>> model = ConsensusClustering(3, random_state=0).fit(load_iris().data)
    >>> plot.draw_item_consensus(model).get_title()
    'Item consensus at K=3'
    """
    result = get_result(model, k)
    sizes, consensus = result.sizes, np.nan_to_num(result.item_consensus)
    if not len(sizes):
        raise ValueError("Item consensus requires a cluster, but every row is noise.")
    members = [np.flatnonzero(result.labels == c) for c in range(len(sizes))]
    groups = [
        rows[np.argsort(-consensus[rows, c], kind="stable")] for c, rows in enumerate(members)
    ]
    names = get_sample_labels(result, np.concatenate(groups))
    height = 1 + max(0.24 * min(len(sizes), 40), 0.16 * len(names))
    ax = get_axes(ax, 6.4 + estimate_text_inches(names), height)
    starts, total = compute_band_starts(sizes)
    for cluster, (start, group) in enumerate(zip(starts, groups, strict=True)):
        values = consensus[select_evenly(group, _MAX_BARS_PER_CLUSTER)]
        edges = start + np.linspace(0, len(group), len(values) + 1)
        ax.add_collection(_create_bars(edges, values[:, cluster], get_cluster_colors(cluster)))
        values[:, cluster] = 0
        nearest = np.where(values.max(axis=1) > 0, values.argmax(axis=1), cluster)
        ax.add_collection(_create_bars(edges, -values.max(axis=1), get_cluster_colors(nearest)))
    means = ax.vlines(result.cluster_consensus, starts, starts + sizes, colors="black")
    ax.axvline(0, color="0.2", linewidth=0.8)
    ax.set(xlim=(-1.02, 1.02), ylim=(total, 0), xticks=np.linspace(-1, 1, 9))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    texts = [
        f"{cluster} ({size:,})" + ("" if np.isnan(mean) else f": {mean:.2f}")
        for cluster, (size, mean) in enumerate(zip(sizes, result.cluster_consensus, strict=True))
    ]
    label_bands(ax, starts + sizes / 2, sizes, texts)
    if names:
        positions = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes) + 0.5
        set_sample_labels(ax.secondary_yaxis("right").yaxis, names, positions)
    add_legend(ax, [(means, "cluster consensus")], loc="best")
    ax.set_xlabel("consensus with the nearest other cluster (left) and its own (right)")
    ax.set_ylabel("cluster (rows): cluster consensus")
    ax.set_title(f"Item consensus at K={model.n_clusters_ if k is None else k}")
    return ax
