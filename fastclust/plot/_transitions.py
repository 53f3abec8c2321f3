"""The flow of rows between two clusterings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._typing import Array
from .._validation.labels import encode_labels
from ..inspection._compare import ClusteringComparison
from ._style import (
    LITERAL,
    compute_band_starts,
    estimate_text_inches,
    get_axes,
    get_cluster_colors,
    label_bands,
)

_NODE_WIDTH = 0.04
_MAX_RIBBONS = 2000


def _stack_ribbons(codes: Array, other_codes: Array, counts: Array, starts: Array) -> Array:
    """Where each ribbon starts on one side. Those of a cluster follow the other side's order."""
    order = np.lexsort((other_codes, codes))
    offsets = counts[order].cumsum() - counts[order]
    offsets -= offsets[codes[order].searchsorted(codes[order])]
    return np.asarray(starts[codes] + offsets[order.argsort()])


def draw_transitions(
    comparison: ClusteringComparison,
    *,
    titles: tuple[str, str] = ("a", "b"),
    ax: Axes | None = None,
) -> Axes:
    """Draw ribbons from the clusters of one labeling to those of another, as wide as their counts.

    Each cluster of b is placed near its partner in ``mapping`` and has its color; one with no
    partner is gray. Of more than 2,000 ribbons, the widest are drawn.

    Parameters
    ----------
    comparison : ClusteringComparison
        From `compare_clusterings`.
    titles : (str, str)
        The names of the two labelings.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from fastclust import compare_clusterings, plot
    >>> comparison = compare_clusterings(["x", "x", "y", "y"], [1, 1, 1, 0])
    >>> plot.draw_transitions(comparison, titles=("2025", "2026")).get_title()
    '75.0% of 4 rows keep their cluster'
    """
    if not isinstance(comparison, ClusteringComparison):
        raise TypeError(
            f"comparison must be a result of compare_clusterings; got {type(comparison).__name__}."
        )
    counts = comparison.transitions["count"]
    codes_a, names_a = encode_labels(comparison.transitions["label_a"])
    codes_b, names_b = encode_labels(comparison.transitions["label_b"])
    code_of_a = {name: code for code, name in enumerate(names_a.tolist())}
    partner_of_b = {b: code_of_a[a] for a, b in comparison.mapping.items()}
    partners = np.array([partner_of_b.get(name, -1) for name in names_b.tolist()])
    mean_sources = np.bincount(codes_b, counts * codes_a) / np.bincount(codes_b, counts)
    order = np.argsort(np.where(partners < 0, mean_sources, partners), kind="stable")
    codes_b, names_b, partners = order.argsort()[codes_b], names_b[order], partners[order]

    sizes_a, sizes_b = (np.bincount(codes, counts).astype(int) for codes in (codes_a, codes_b))
    texts_a = [f"{name} ({size:,})" for name, size in zip(names_a, sizes_a, strict=True)]
    texts_b = [f"{name} ({size:,})" for name, size in zip(names_b, sizes_b, strict=True)]
    ax = get_axes(
        ax,
        4.5 + estimate_text_inches(texts_a) + estimate_text_inches(texts_b),
        1 + 0.26 * min(max(len(names_a), len(names_b)), 40),
    )
    (starts_a, total_a), (starts_b, total_b) = map(compute_band_starts, (sizes_a, sizes_b))
    total = max(total_a, total_b)
    starts_a, starts_b = starts_a + (total - total_a) / 2, starts_b + (total - total_b) / 2
    left = _stack_ribbons(codes_a, codes_b, counts, starts_a)
    right = _stack_ribbons(codes_b, codes_a, counts, starts_b)
    t = np.linspace(0, 1, 25)
    x, blend = _NODE_WIDTH + (1 - 2 * _NODE_WIDTH) * t, t * t * (3 - 2 * t)
    widest = np.argsort(-counts, kind="stable")[:_MAX_RIBBONS]
    ribbons = []
    for index in widest:
        y = left[index] + (right[index] - left[index]) * blend
        ribbons.append(np.r_[np.c_[x, y], np.c_[x, y + counts[index]][::-1]])
    colors = get_cluster_colors(codes_a[widest])
    ax.add_collection(PolyCollection(ribbons, facecolors=colors, alpha=0.45, linewidths=0))
    colors_a = get_cluster_colors(np.arange(len(names_a)))
    ax.bar(_NODE_WIDTH / 2, sizes_a, _NODE_WIDTH, starts_a, color=colors_a)
    colors_b = np.where(partners[:, None] < 0, 0.6, get_cluster_colors(partners))
    ax.bar(1 - _NODE_WIDTH / 2, sizes_b, _NODE_WIDTH, starts_b, color=colors_b)
    ax.set(xlim=(0, 1), ylim=(total, 0), frame_on=False)
    label_bands(ax, starts_a + sizes_a / 2, sizes_a, texts_a)
    label_bands(ax, starts_b + sizes_b / 2, sizes_b, texts_b, colors_b, "right")
    ax.set_xticks([_NODE_WIDTH / 2, 1 - _NODE_WIDTH / 2], list(map(str, titles)), **LITERAL)
    ax.tick_params(axis="x", length=0)
    unmatched = zip(titles, (comparison.only_in_a, comparison.only_in_b), strict=True)
    notes = [f"{len(rows):,} rows only in {title}" for title, rows in unmatched if len(rows)]
    if notes:
        ax.set_xlabel(f"Left out: {', '.join(notes)}", fontsize="small", **LITERAL)
    ax.set_title(f"{comparison.accuracy:.1%} of {counts.sum():,} rows keep their cluster")
    return ax
