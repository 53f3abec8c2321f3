"""What the features of each cluster look like."""

import math
import textwrap
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from .._typing import Array
from .._validation.arrays import as_numeric, check_lengths
from ..inspection._describe import ClusterDescription, describe_clusters
from ._style import (
    LITERAL,
    add_colorbar,
    encode_clusters,
    estimate_text_inches,
    get_axes,
    get_cluster_colors,
    select_evenly,
    set_column_labels,
)

_DEFAULT_FEATURE_COUNT = 24
_MAX_NUMBERED_CELLS = 200
_MAX_LINES = 200
_MAX_PANELS = 100
_PANEL_TITLE_WIDTH = 26


def _select_features(effects: Array, count: int) -> Array:
    """Each cluster in turn takes its greatest effect; the result is grouped by cluster."""
    effects = np.nan_to_num(effects)
    rankings = np.lexsort([effects < 0, -np.abs(effects).round(12)], axis=1)
    selected = np.array(list(dict.fromkeys(rankings[:, :count].T.ravel()))[:count])
    effects = effects[:, selected]
    return np.asarray(selected[np.lexsort([-effects.max(axis=0), effects.argmax(axis=0)])])


def _draw_heatmap(description: ClusterDescription, n_features: int | None, ax: Axes | None) -> Axes:
    profile, cluster_count = description.profile, len(description.clusters)
    keys = list(zip(profile["feature"].tolist(), profile["category"].tolist(), strict=True))
    indices = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    effects = np.full((cluster_count, len(indices)), np.nan)
    clusters = np.arange(cluster_count).repeat(len(keys) // cluster_count)
    effects[clusters, [indices[key] for key in keys]] = profile["effect"]
    count = n_features or max(_DEFAULT_FEATURE_COUNT, min(2 * cluster_count, 60))
    selected = _select_features(effects, count)
    names = [f"{name}" if value is None else f"{name} = {value}" for name, value in indices]
    row_texts = [names[index] for index in selected]
    column_texts = [
        f"{name} ({size:,})"
        for name, size in zip(description.clusters, description.sizes, strict=True)
    ]
    ax = get_axes(
        ax,
        1.5 + estimate_text_inches(row_texts) + max(3, 0.25 * cluster_count),
        1 + estimate_text_inches(column_texts) + 0.19 * len(selected),
    )
    effects = effects[:, selected].T
    # The minimum keeps weak effects pale.
    limit = np.clip(np.abs(np.nan_to_num(effects)).max(), 1, 3)
    image = ax.imshow(
        effects, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    if effects.size <= _MAX_NUMBERED_CELLS and ax.bbox.width / cluster_count > 0.3 * ax.figure.dpi:
        for (row, column), effect in np.ndenumerate(effects):
            if abs(effect) >= 0.5:
                color = "white" if abs(effect) > 0.6 * limit else "black"
                ax.text(
                    column, row, f"{effect:+.1f}", color=color, ha="center", va="center", size=7
                )
    ax.set_yticks(range(len(selected)), row_texts, fontsize="small", **LITERAL)
    ticks = select_evenly(np.arange(cluster_count), 70)
    set_column_labels(ax, ticks, [column_texts[index] for index in ticks])
    ax.set_xlabel("cluster (rows)")
    is_complete = len(selected) == len(indices)
    ax.set_title("Features" if is_complete else f"Top {len(selected)} of {len(indices):,} features")
    extend = "both" if (np.abs(effects) > limit).any() else "neither"
    add_colorbar(ax, image, "difference from other clusters (SD)", extend=extend)
    return ax


def _read_time_axis(X: Any, feature_count: int) -> tuple[Array, list[str]]:
    """The columns' positions, which are their names if those are ascending numbers, and texts."""
    names = list(getattr(X, "column_names", getattr(X, "columns", range(feature_count))))
    values = np.array(names)
    is_numeric = values.ndim == 1 and values.dtype.kind in "iuf" and (np.diff(values) > 0).all()
    return values if is_numeric else np.arange(feature_count), list(map(str, names))


def _read_memberships(labels: Any, noise_label: Any) -> tuple[Array, Array, Array | None]:
    """Each row's code, the clusters' names, and each row's greatest membership, if it has any."""
    if np.ndim(labels) == 2:
        memberships = as_numeric(labels, "labels")
        names = np.array(list(getattr(labels, "columns", range(memberships.shape[1]))))
        return memberships.argmax(axis=1), names, memberships.max(axis=1)
    return *encode_clusters(labels, noise_label), None


def _draw_lines(X: Any, labels: Any, noise_label: Any, ax: Axes | None) -> Axes:
    values = as_numeric(X)
    codes, names, memberships = _read_memberships(labels, noise_label)
    check_lengths(len(values), len(codes))
    if not 1 <= len(names) <= _MAX_PANELS:
        raise ValueError(f"kind='lines' requires 1 to {_MAX_PANELS} clusters; got {len(names)}.")
    x, tick_texts = _read_time_axis(X, values.shape[1])
    groups = [np.flatnonzero(codes == code) for code in range(len(names))]
    titles = [
        textwrap.fill(f"{name} ({len(rows):,})", _PANEL_TITLE_WIDTH)
        for name, rows in zip(names, groups, strict=True)
    ]
    column_count = len(names) if len(names) <= 3 else math.ceil(math.sqrt(len(names)))
    row_count = math.ceil(len(names) / column_count)
    title_inches = 0.12 + 0.16 * max(title.count("\n") + 1 for title in titles)
    tick_inches = estimate_text_inches(tick_texts)
    ax = get_axes(
        ax, 1.5 + 2.1 * column_count, 0.5 + tick_inches + (1.3 + title_inches) * row_count
    )
    ax.set(xticks=[], yticks=[], frame_on=False)
    title_fraction = min(title_inches * ax.figure.dpi * row_count / ax.bbox.height, 0.6)
    scale = ScalarMappable(Normalize(0, 1), "viridis_r")
    panels: list[Axes] = []
    for code, rows in enumerate(groups):
        row, column = divmod(code, column_count)
        cell = np.array([column, row_count - 1 - row, 0.94, 1 - title_fraction])
        bounds = tuple(cell / ([column_count, row_count] * 2))
        panel = ax.inset_axes(bounds, sharey=panels[0] if panels else None)
        panels.append(panel)
        style: dict[str, Any] = {"colors": get_cluster_colors(code), "alpha": 0.3}
        shown = select_evenly(rows, _MAX_LINES)
        if memberships is not None:  # The most typical rows are drawn last, over the others.
            shown = select_evenly(rows[np.argsort(memberships[rows])], _MAX_LINES)
            style = {"colors": scale.to_rgba(memberships[shown])}
        lines = [np.c_[x, values[index]] for index in shown]
        panel.add_collection(LineCollection(lines, linewidths=0.6, **style))
        if len(rows):
            mean = np.ma.masked_invalid(values[rows]).mean(axis=0)
            panel.plot(x, mean, color="black" if memberships is None else "crimson")
        panel.set_title(titles[code], fontsize="small", pad=3, **LITERAL)
        # Ticks are at least 1/12 of the axis apart, which leaves room for vertical labels.
        ticks = [0]
        for index in range(1, len(x)):
            if x[index] - x[ticks[-1]] >= (x[-1] - x[0]) / 12:
                ticks.append(index)
        set_column_labels(panel, x[ticks], [tick_texts[index] for index in ticks])
        is_lowest = code + column_count >= len(names)
        panel.tick_params(labelleft=column == 0, labelbottom=is_lowest, labelsize="small")
    if memberships is not None:
        add_colorbar(ax, scale, "membership")
    return ax


def draw_cluster_profiles(
    X: Any,
    labels: ArrayLike | None = None,
    *,
    kind: Literal["auto", "heatmap", "lines"] = "auto",
    n_features: int | None = None,
    noise_label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the features that set each cluster apart, or each cluster's rows as lines.

    Parameters
    ----------
    X : ClusterDescription, or array-like or frame of shape (n_samples, n_features)
        A result of `describe_clusters`, which needs no ``labels``, or the data.
    labels : array-like of shape (n_samples,) or (n_samples, n_clusters), optional
        Each row's cluster, or its memberships, such as a c-means model's ``membership_``.
    kind : {"auto", "heatmap", "lines"}
        "heatmap" draws the ``effect`` of `describe_clusters`. "lines" is for time courses: a
        panel for each cluster with its mean and at most 200 rows, colored by membership. Column
        names that are ascending numbers set the x axis. "auto" is "lines" for memberships.
    n_features : int, optional
        The heatmap's rows. The default is twice the number of clusters, within 24 to 60.
    noise_label : object, optional
        Rows of X with this label are left out.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes
        The panels of "lines" are its ``child_axes``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastclust import plot
    >>> X, cultivars = load_wine(return_X_y=True)
    >>> plot.draw_cluster_profiles(X, cultivars, n_features=6).get_title()
    'Top 6 of 13 features'
    """
    if kind not in ("auto", "heatmap", "lines"):
        raise ValueError(f"kind must be 'auto', 'heatmap' or 'lines'; got {kind!r}.")
    if n_features is not None and n_features < 1:
        raise ValueError(f"n_features must be at least 1; got {n_features}.")
    if isinstance(X, ClusterDescription):
        if kind == "lines" or labels is not None:
            raise ValueError("A ClusterDescription requires kind='heatmap' and labels=None.")
        return _draw_heatmap(X, n_features, ax)
    if labels is None:
        raise ValueError("labels is required unless X is a result of describe_clusters.")
    has_memberships = np.ndim(labels) == 2
    if kind == "lines" or (kind == "auto" and has_memberships):
        return _draw_lines(X, labels, noise_label, ax)
    if has_memberships:
        codes, names, _ = _read_memberships(labels, None)
        labels = names[codes]
    return _draw_heatmap(describe_clusters(X, labels, noise_label=noise_label), n_features, ax)
