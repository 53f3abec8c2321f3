"""How clusters split and merge along a sequence of labelings."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from sklearn.utils.validation import check_is_fitted

from .._typing import Array
from .._validation.arrays import check_lengths
from ..consensus import ConsensusClustering
from ..selection._result import Selection
from ..selection._search_result import ParameterSearch
from ._candidates import format_candidates
from ._style import (
    LITERAL,
    add_colorbar,
    encode_clusters,
    estimate_text_inches,
    get_axes,
    separate_positions,
    set_column_labels,
)

_MAX_NAMED_CLUSTERS = 60
_MAX_INNER_LABEL_LENGTH = 2
_LAYOUT_PASSES = 3


class Labelings(NamedTuple):
    """The input of the tree, whichever object it came from."""

    columns: dict[Any, Any]
    title: str = ""
    selected_key: Any = None
    noise_label: Any = None
    stability: Mapping[Any, ArrayLike] | None = None
    texts: list[str] | None = None


class Level(NamedTuple):
    codes: Array  # -1 for noise.
    names: Array
    sizes: Array


def _read_labelings(source: Any) -> Labelings:
    if isinstance(source, ConsensusClustering):
        check_is_fitted(source, "results_")
        results = {result.k: result for result in source.results_.values()}
        stability = {k: result.cluster_stability for k, result in results.items()}
        columns: dict[int, Array] = {k: result.labels for k, result in results.items()}
        return Labelings(columns, "K", source.results_[source.n_clusters_].k, -1, stability)
    if isinstance(source, Selection):
        columns = {k: source.labelings[k] for k in source.scores["k"].tolist()}
        return Labelings(columns, "K", source.best.get(source.criterion), -1)
    if isinstance(source, ParameterSearch):
        title, texts = format_candidates(source)
        return Labelings(source.labelings, title, source.best_index, -1, texts=texts)
    if isinstance(source, Mapping):
        return Labelings(dict(source))
    if hasattr(source, "columns"):
        names = getattr(source, "column_names", source.columns)
        return Labelings({name: source[name] for name in names})
    return Labelings(dict(enumerate(source)))


def _create_level(labels: Any, noise_label: Any) -> Level:
    codes, names = encode_clusters(labels, noise_label)
    return Level(codes, names, np.bincount(codes + 1)[1:])


def _count_shared_rows(a: Level, b: Level) -> Any:
    is_clustered = (a.codes >= 0) & (b.codes >= 0)
    cells = a.codes[is_clustered], b.codes[is_clustered]
    shape = len(a.sizes), len(b.sizes)
    return coo_array((np.ones(len(cells[0])), cells), shape).tocsr().tocoo()


def _compute_adjacent_jaccard(levels: Sequence[Level], tables: Sequence[Any]) -> list[Array]:
    """Each cluster's Jaccard index with its best match, averaged over the adjacent levels."""
    matches: list[list[Array]] = [[] for _ in levels]
    for index, table in enumerate(tables):
        unions = levels[index].sizes[table.row] + levels[index + 1].sizes[table.col] - table.data
        for side, codes in (index, table.row), (index + 1, table.col):
            best = np.zeros(len(levels[side].sizes))
            np.maximum.at(best, codes, table.data / unions)
            matches[side].append(best)
    return [np.mean(values, axis=0) for values in matches]


def _align_with_neighbors(table: Any, neighbor_positions: Array, height: float) -> Array:
    """Positions for the rows of ``table``, near the mean position of the columns they share."""
    if not table.shape[0]:
        return np.empty(0)
    weights = table.power(2)  # Favors the main edge, which keeps it straight.
    targets = weights @ neighbor_positions / np.maximum(weights.sum(axis=1), 1)
    order = np.argsort(targets, kind="stable")
    return separate_positions(targets[order], 1, 0, height)[order.argsort()]


def _compute_positions(levels: Sequence[Level], tables: Sequence[Any], height: int) -> list[Array]:
    """The barycenter heuristic for few crossings, forward and then backward."""
    positions = [np.linspace(0, height, len(level.sizes) + 2)[1:-1] for level in levels]
    for _ in range(_LAYOUT_PASSES):
        for index, table in enumerate(tables):
            positions[index + 1] = _align_with_neighbors(table.T, positions[index], height)
        for index, table in reversed(list(enumerate(tables))):
            positions[index] = _align_with_neighbors(table, positions[index + 1], height)
    return positions


def _read_stability(stability: Mapping[Any, ArrayLike], key: Any, level: Level) -> Array:
    values = np.asarray(stability[key], float) if key in stability else None
    if values is None or values.shape != level.sizes.shape:
        raise ValueError(
            f"stability[{key!r}] must have {len(level.sizes)} values, one per cluster."
        )
    return values


def _draw_edges(
    ax: Axes, levels: Sequence[Level], tables: Sequence[Any], y: list[Array], min_fraction: float
) -> None:
    for index, table in enumerate(tables):
        sizes = np.minimum(levels[index].sizes[table.row], levels[index + 1].sizes[table.col])
        fractions = table.data / sizes
        shown = fractions >= min_fraction
        ends = np.c_[y[index][table.row[shown]], y[index + 1][table.col[shown]]]
        segments = [[(index, start), (index + 1, end)] for start, end in ends]
        widths = 0.4 + 7 * np.sqrt(table.data[shown] / len(levels[0].codes))
        colors = [(0.3, 0.3, 0.3, 0.1 + 0.45 * fraction) for fraction in fractions[shown]]
        ax.add_collection(LineCollection(segments, linewidths=widths, colors=colors, zorder=1))


def draw_cluster_tree(
    labelings: Any,
    *,
    stability: Mapping[Any, ArrayLike] | None = None,
    noise_label: Any = None,
    min_fraction: float = 0.1,
    ax: Axes | None = None,
) -> Axes:
    """Draw the clusters of each labeling as a column of nodes, joined by the rows they share.

    Larger nodes and wider edges hold more rows. Nodes are colored by stability, and are named
    unless a labeling has more than 60.

    Parameters
    ----------
    labelings : ConsensusClustering, Selection, ParameterSearch, frame, dict or 2-D array
        Two or more labelings of the same rows: a result's, a frame's columns, a dict's values
        or an array's rows.
    stability : dict of arrays, optional
        For each labeling's key, a value in [0, 1] for each cluster in sorted label order. The
        default is a consensus's ``cluster_stability``. For other input it is the mean Jaccard
        index with the best match in the labelings on either side.
    noise_label : object, optional
        Rows with this label are in no node. For a result the default is -1.
    min_fraction : float
        An edge is drawn if it holds this fraction of either of its clusters.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from fastclust import plot
    >>> ax = plot.draw_cluster_tree({"coarse": [0, 0, 0, 1], "fine": [0, 0, 1, 2]})
    """
    source = _read_labelings(labelings)
    keys = list(source.columns)
    if len(keys) < 2:
        raise ValueError(f"labelings must hold 2 labelings or more; got {len(keys)}.")
    noise_label = source.noise_label if noise_label is None else noise_label
    levels = [_create_level(labels, noise_label) for labels in source.columns.values()]
    check_lengths(*(len(level.codes) for level in levels))
    tables = [_count_shared_rows(a, b) for a, b in pairwise(levels)]
    stability = source.stability if stability is None else stability
    if stability is None:
        values = _compute_adjacent_jaccard(levels, tables)
    else:
        values = [_read_stability(stability, *item) for item in zip(keys, levels, strict=True)]

    max_count = max(1, *(len(level.sizes) for level in levels))
    positions = _compute_positions(levels, tables, max_count - 1)
    names = [str(name) for level in levels for name in level.names]
    has_inner_names = max(map(len, names), default=0) <= _MAX_INNER_LABEL_LENGTH
    texts = source.texts or list(map(str, keys))
    column_inches = 0.42 if has_inner_names else 0.2 + estimate_text_inches(names)
    row_inches = 0.28 if has_inner_names else 0.4
    ax = get_axes(ax, 1.5 + column_inches * len(keys), 1.2 + row_inches * min(max_count, 45))
    cell_points = 72 / ax.figure.dpi * min(ax.bbox.width / len(keys), ax.bbox.height / max_count)
    max_diameter = min(cell_points * (1.1 if has_inner_names else 0.6), 28)
    sizes = np.concatenate([level.sizes for level in levels])
    min_diameter = min(11 if has_inner_names else 6, 0.7 * max_diameter)
    diameters = min_diameter + (max_diameter - min_diameter) * np.sqrt(sizes / sizes.max(initial=1))
    x = np.repeat(np.arange(len(keys)), [len(level.sizes) for level in levels])
    y, colors = np.concatenate(positions), np.concatenate(values)
    _draw_edges(ax, levels, tables, positions, min_fraction)
    nodes = ax.scatter(x, y, diameters**2, colors, cmap="viridis", vmin=0, vmax=1, zorder=2)
    if max_count <= _MAX_NAMED_CLUSTERS:
        for name, *point, diameter, color in zip(names, x, y, diameters, colors, strict=True):
            offset = 0
            text_color = "black" if color > 0.6 else "white"
            style: dict[str, Any] = {"va": "center_baseline", "color": text_color}
            effects = []
            if not has_inner_names:
                offset, style = diameter / 2 + 1, {"va": "bottom"}
                effects = [withStroke(linewidth=2, foreground="white")]
            ax.annotate(
                name,
                (point[0], point[1]),
                (0, offset),
                textcoords="offset points",
                ha="center",
                fontsize="x-small",
                path_effects=effects,
                **(style | LITERAL),
            )
    if source.selected_key is not None:
        column = keys.index(source.selected_key)
        ax.axvspan(column - 0.4, column + 0.4, color="0.92", zorder=0)
        ax.text(column, 1, "selected", transform=ax.get_xaxis_transform(), ha="center", va="bottom")
    ax.set(xlim=(-0.5, len(keys) - 0.5), ylim=(max_count - 0.4, -0.8), yticks=[])
    ax.spines[["left", "right", "top"]].set_visible(False)
    set_column_labels(ax, np.arange(len(keys)), texts)
    ax.set_xlabel(source.title, **LITERAL)
    add_colorbar(ax, nodes, "overlap with adjacent labelings" if stability is None else "stability")
    return ax
