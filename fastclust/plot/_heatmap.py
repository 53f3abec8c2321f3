"""The consensus matrix, with its dendrogram and annotation tracks."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import leaves_list

from .._typing import Array
from ..consensus import ConsensusClustering, ConsensusResult
from ._annotations import Track, create_tracks, draw_tracks, estimate_legend_inches
from ._consensus_samples import get_result, get_sample_labels, set_sample_labels
from ._style import (
    LINE_INCHES,
    add_colorbar,
    estimate_text_inches,
    get_axes,
    get_cluster_colors,
    get_margin_transform,
    label_bands,
    select_evenly,
)

_ROWS_PER_BIN = 4
_DENDROGRAM_INCHES = 0.8


def _order_within_clusters(matrix: Array, labels: Array) -> Array:
    """An order by cluster, then by nearest other cluster, then by descending item consensus."""
    members = labels[:, None] == np.unique(labels)
    means = matrix @ members / members.sum(axis=0)
    return np.lexsort((-means[members], np.where(members, -1, means).argmax(axis=1), labels))


def _bin_matrix(matrix: Array, bin_count: int) -> Array:
    edges = np.arange(bin_count + 1) * len(matrix) // bin_count
    for _ in range(2):
        matrix = np.add.reduceat(matrix, edges[:-1]).T / np.diff(edges)
    return matrix


def _draw_dendrogram(ax: Axes, linkage: Array, leaves: Array, offset: float) -> None:
    """Draw ``offset`` inches above ``ax``. SciPy's function recurses too deeply on ties."""
    leaf_count = len(leaves)
    x, y = np.zeros(2 * leaf_count - 1), np.r_[np.zeros(leaf_count), linkage[:, 2]]
    x[leaves] = np.arange(leaf_count)
    segments = []
    for node, (a, b) in enumerate(linkage[:, :2].astype(int), leaf_count):
        x[node] = (x[a] + x[b]) / 2
        segments.append([(x[a], y[a]), (x[a], y[node]), (x[b], y[node]), (x[b], y[b])])
    bounds = (0, offset, 1, _DENDROGRAM_INCHES)
    tree = ax.inset_axes(bounds, transform=get_margin_transform(ax, "top"))
    tree.add_collection(LineCollection(segments, colors="0.2", linewidths=0.7))
    tree.set(xlim=(-0.5, leaf_count - 0.5), ylim=(-0.02, 1.03))
    tree.set_axis_off()


def _mark_clusters(ax: Axes, result: ConsensusResult, ordered_labels: Array) -> None:
    """Label each cluster's longest segment, and draw lines at the labeled segments' ends."""
    starts = np.flatnonzero(np.diff(ordered_labels, prepend=-2))
    lengths = np.diff(starts, append=len(ordered_labels))
    by_length = np.argsort(-lengths, kind="stable")
    longest = np.sort(by_length[np.unique(ordered_labels[starts[by_length]], return_index=True)[1]])
    starts, lengths = starts[longest], lengths[longest]
    for edge in np.setdiff1d([starts, starts + lengths], [0, len(ordered_labels)]) - 0.5:
        ax.axhline(edge, color="0.6", linewidth=0.4)
        ax.axvline(edge, color="0.6", linewidth=0.4)
    sizes = np.bincount(result.labels + 1)
    texts = [f"{'noise' if c < 0 else c} ({sizes[c + 1]:,})" for c in ordered_labels[starts]]
    label_bands(
        ax, starts + lengths / 2 - 0.5, lengths, texts, get_cluster_colors(ordered_labels[starts])
    )


def consensus_heatmap(
    model: ConsensusClustering,
    k: int | None = None,
    *,
    dendrogram: bool = False,
    annotations: Any = None,
    max_bins: int = 500,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the consensus matrix, ordered by final cluster.

    Parameters
    ----------
    model : ConsensusClustering
        A fitted estimator.
    k : int, optional
        The chosen K by default.
    dendrogram : bool
        Whether to draw the result's ``linkage_matrix``, with its rows in its order.
    annotations : pandas or polars frame or series, optional
        Each column becomes a track with a legend. Numbers get a color scale, and other values
        a color each. If X was a pandas frame too, rows are joined on the index.
    max_bins : int
        With more rows than this, each cell is the mean over a few evenly spaced rows.
    colorbar : bool
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import ConsensusClustering, plot
    >>> model = ConsensusClustering(3, random_state=0).fit(load_iris().data)
    >>> plot.consensus_heatmap(model, dendrogram=True).get_title()
    'Consensus at K=3'
    """
    result = get_result(model, k)
    if max_bins < 1:
        raise ValueError(f"max_bins must be at least 1; got {max_bins}.")
    labels, row_count = result.labels, len(result.labels)
    if dendrogram:
        if len(result.linkage_rows) < 2:
            raise ValueError("dendrogram=True requires at least 2 rows that are not noise.")
        leaves = leaves_list(result.linkage_matrix)
        rows = result.linkage_rows[leaves]
    else:
        rows = np.argsort(labels, kind="stable")
    ordered_labels, shown_count = labels[rows], len(rows)
    bin_count = min(shown_count, max_bins)
    rows = select_evenly(rows, _ROWS_PER_BIN * bin_count)
    matrix = result.matrix(rows)
    if not dendrogram:
        order = _order_within_clusters(matrix, labels[rows])
        matrix, rows = matrix[np.ix_(order, order)], rows[order]

    tracks = []
    if annotations is not None:
        tracks = create_tracks(annotations, result.sample_names, row_count, len(result.sizes))
    if tracks or dendrogram:
        tracks.append(Track("cluster", get_cluster_colors(labels), []))
    track_inches = LINE_INCHES * len(tracks)
    top_inches = track_inches + (_DENDROGRAM_INCHES if dendrogram else 0)
    sample_labels = get_sample_labels(result, rows[:bin_count])
    side = max(4.2, 0.22 * min(len(result.sizes), 40), 0.13 * len(sample_labels))
    left_inches = max(1.2, estimate_text_inches(track.name for track in tracks))
    ax = get_axes(
        ax,
        left_inches + side + 1.1 + estimate_legend_inches(tracks),
        top_inches + side + 0.6 + estimate_text_inches(sample_labels),
    )
    image = ax.imshow(
        _bin_matrix(matrix, bin_count),
        cmap="Blues",
        vmin=0,
        vmax=1,
        extent=(-0.5, shown_count - 0.5, shown_count - 0.5, -0.5),
        interpolation="nearest",
        aspect="auto"
        if tracks
        else "equal",  # A fixed aspect would push the tracks off the figure.
    )
    _mark_clusters(ax, result, ordered_labels)
    set_sample_labels(ax.xaxis, sample_labels, rotation=90)
    if tracks:
        draw_tracks(ax, tracks, rows)
    if dendrogram:
        _draw_dendrogram(ax, result.linkage_matrix, leaves, track_inches + 0.07)
    if colorbar:
        add_colorbar(ax, image, "consensus")
    ax.set_title(
        f"Consensus at K={model.n_clusters_ if k is None else k}", y=1, pad=8 + 72 * top_inches
    )
    caption = f"{row_count:,} samples"
    if shown_count < row_count:
        caption = f"{shown_count:,} of {caption}"
    if bin_count < shown_count:
        caption += f" in {bin_count} bins"
    ax.set(xlabel=caption, ylabel="cluster (rows)")
    return ax
