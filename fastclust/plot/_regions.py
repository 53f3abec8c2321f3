"""The regions of a rough clustering."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from .._typing import Array
from .._validation.arrays import as_matrix
from ._style import LITERAL, add_legend, get_axes, get_cluster_colors

_MAX_POINTS = 50_000
_LABEL_POINTS = 16


def _project_to_plane(
    X: Array, centers: Array, labels: Array, names: Any
) -> tuple[Array, Array, list[str]]:
    """Two coordinates for the rows and the centers, and the axes' names."""
    if X.shape[1] == 1:
        points, center_points = np.c_[X, labels], np.c_[centers, np.arange(len(centers))]
        return points, center_points, [names[0], "Cluster"]
    if X.shape[1] == 2:
        return X, centers, list(names)
    # The centers help to span a plane only where the rows are too few.
    stacked = np.concatenate([X, centers], dtype=np.float64)
    stacked -= stacked[0].copy()
    scale = np.abs(stacked).max() or 1.0
    pca = PCA(2, random_state=0).fit((stacked[: len(X)] if len(X) > 2 else stacked) / scale)
    projected = pca.transform(stacked / scale) * scale
    ratios = enumerate(pca.explained_variance_ratio_, 1)
    titles = [f"Principal component {i} ({ratio:.0%} of variance)" for i, ratio in ratios]
    return projected[: len(X)], projected[len(X) :], titles


def _read_coordinates(coordinates: Any, row_count: int) -> tuple[Array, list[str]]:
    points = as_matrix(coordinates, "coordinates")
    if points.shape != (row_count, 2):
        raise ValueError(f"coordinates must have shape ({row_count}, 2); got {points.shape}.")
    names = getattr(coordinates, "column_names", getattr(coordinates, "columns", ["", ""]))
    return points, list(map(str, names))


def _compute_medians(points: Array, labels: Array, cluster_count: int) -> Array:
    medians = np.full((cluster_count, 2), np.nan)
    for label in np.unique(labels):
        medians[label] = np.median(points[labels == label], axis=0)
    return medians


def _label_centers(ax: Axes, centers: Array) -> None:
    """Number each center at the nearest offset that no other center or number occupies."""
    ax.autoscale_view()
    labels = np.flatnonzero(np.isfinite(centers).all(axis=1))
    anchors = ax.transData.transform(centers[labels]) * 72 / ax.figure.dpi
    angles = np.pi / 4 * np.arange(1, 9)
    offsets = np.kron([[1], [2], [3], [4]], _LABEL_POINTS * np.c_[np.cos(angles), np.sin(angles)])
    occupied = anchors
    for label, anchor in zip(labels, anchors, strict=True):
        clearances = np.abs((anchor + offsets)[:, None] - occupied).max(axis=2).min(axis=1)
        offset = offsets[np.minimum(clearances, 0.9 * _LABEL_POINTS).argmax()]
        occupied = np.vstack([occupied, anchor + offset])
        ax.annotate(
            str(label),
            centers[label],
            offset,
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize="small" if len(centers) <= 10 else "x-small",
            bbox={
                "boxstyle": "square,pad=0.15",
                "fc": "white",
                "ec": get_cluster_colors(int(label)),
            },
            arrowprops={"arrowstyle": "-", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0},
        )


def rough_regions(
    estimator: Any, X: Any, ax: Axes | None = None, *, coordinates: ArrayLike | None = None
) -> Axes:
    """Draw lower approximations as dots and boundaries as rings, colored by nearest center.

    More than two features are projected onto their first two principal components. Of more
    than 50,000 rows, a fixed random sample of that many is drawn.

    Parameters
    ----------
    estimator : fitted RoughCMeans or RoughFuzzyCMeans
    X : array-like of shape (n_samples, n_features)
        The training rows, or new ones.
    ax : matplotlib Axes, optional
    coordinates : array-like or frame of shape (n_samples, 2), optional
        Where to draw the rows, such as a UMAP embedding. Each cluster's number is then at the
        median of its rows.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import RoughFuzzyCMeans, plot
    >>> X = load_iris().data
    >>> ax = plot.rough_regions(RoughFuzzyCMeans(3, random_state=0).fit(X), X)
    """
    if not hasattr(estimator, "predict_regions"):
        raise TypeError(f"Expected a RoughCMeans or RoughFuzzyCMeans. Got {estimator!r} instead.")
    lower, boundary = (np.asarray(mask.any(axis=1)) for mask in estimator.predict_regions(X))
    labels, centers = estimator.predict(X), estimator.cluster_centers_
    # Shuffled, so that no cluster is painted over another.
    shown = np.random.default_rng(0).permutation(len(labels))[:_MAX_POINTS]
    if coordinates is None:
        default_names = [f"Feature {index}" for index in range(min(centers.shape[1], 2))]
        names = getattr(estimator, "feature_names_in_", default_names)
        points, center_points, titles = _project_to_plane(
            as_matrix(X)[shown], centers, labels[shown], names
        )
    else:
        points, titles = _read_coordinates(coordinates, len(labels))
        center_points = _compute_medians(points, labels, len(centers))
        points = points[shown]

    ax = get_axes(ax)
    colors = get_cluster_colors(labels[shown])
    size = float(np.clip(20_000 / len(shown), 3, 24))
    style: dict[str, Any] = {"s": size, "linewidths": size / 28, "rasterized": len(shown) > 5000}
    # Only shadowed sets can leave a row in a lower approximation and a boundary, or in neither.
    regions = [
        ("Lower approximation", lower, "o", True),
        ("Boundary", boundary & ~lower, "o", False),
        ("Neither", ~(lower | boundary), "x", True),
    ]
    entries: list[tuple[Artist, str]] = []
    for name, in_region, marker, is_filled in regions:
        if (mask := in_region[shown]).any():
            color_options: dict[str, Any] = {"c": colors[mask]}
            if not is_filled:
                color_options = {"facecolors": "none", "edgecolors": colors[mask]}
            x, y = points[mask].T
            ax.scatter(x, y, marker=marker, **color_options, **style)
            face_color = "0.4" if is_filled else "none"
            handle = Line2D([], [], ls="", marker=marker, mec="0.4", mfc=face_color)
            entries.append((handle, f"{name} ({in_region.mean():.0%})"))
    x, y = center_points.T
    markers = ax.scatter(x, y, s=60, c="k", marker="X", edgecolors="w", zorder=3)
    _label_centers(ax, center_points)
    entries.append((markers, "Center" if coordinates is None else "Median"))
    ax.set_xlabel(titles[0], **LITERAL)
    ax.set_ylabel(titles[1], **LITERAL)
    if coordinates is None and centers.shape[1] == 1:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, handletextpad=0.1)
    return ax
