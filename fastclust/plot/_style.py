"""What the figures share: literal text, cluster colors, and labels that do not overlap."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory
from scipy.optimize import isotonic_regression

from .._typing import Array
from .._validation.labels import encode_labels, find_noise_categories

# Text properties under which $, _ and < in a user's names are not markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MISSING_COLOR = (0.88, 0.88, 0.88)
LINE_INCHES = 0.2
_CHARACTER_INCHES = 0.075
_MAX_FIGURE_INCHES = 20
_PALETTE_SIZE = 256
_LEADER_INCHES = 0.3


def get_axes(ax: Axes | None, width: float = 6.4, height: float = 4.8) -> Axes:
    """``ax``, or new Axes on a figure of this size in inches, or of the default if greater."""
    if ax is not None:
        return ax
    size = np.maximum(
        np.minimum((width, height), _MAX_FIGURE_INCHES), plt.rcParams["figure.figsize"]
    )
    return plt.subplots(figsize=tuple(size), layout="constrained")[1]


def estimate_text_inches(texts: Iterable[object]) -> float:
    """The width of the longest text in the "small" font."""
    return _CHARACTER_INCHES * max((len(str(text)) for text in texts), default=0)


def select_evenly(indices: Array, max_count: int) -> Array:
    positions = np.linspace(0, len(indices) - 1, min(max_count, len(indices)))
    return np.asarray(indices[positions.round().astype(int)])


@cache
def _create_palette() -> Array:
    """matplotlib's ten colors, then each time the color farthest from all earlier ones."""
    grid = np.indices((11, 11, 11)).reshape(3, -1).T * 0.09 + 0.05
    luma = grid @ [0.3, 0.59, 0.11]
    grid = grid[(luma > 0.2) & (luma < 0.8) & (np.ptp(grid, axis=1) < 0.7)]
    colors = list(plt.colormaps["tab10"](range(10))[:, :3])

    def compute_distances(color: Any) -> Array:
        return np.asarray(np.square(grid - color) @ [3, 4, 2])

    distances = np.min([compute_distances(color) for color in [MISSING_COLOR, *colors]], axis=0)
    while len(colors) < _PALETTE_SIZE:
        colors.append(grid[distances.argmax()])
        distances = np.minimum(distances, compute_distances(colors[-1]))
    return np.array(colors)


def get_cluster_colors(codes: Array | int) -> Array:
    """An RGB color for each code, the same in every figure. Negative codes are gray."""
    colors = _create_palette()[np.mod(codes, _PALETTE_SIZE)]
    return np.where(np.less(codes, 0)[..., None], MISSING_COLOR, colors)


def separate_positions(positions: Array, spacing: float, low: float, high: float) -> Array:
    """The values in [low, high] nearest to ascending ``positions`` and ``spacing`` apart."""
    offsets = spacing * np.arange(len(positions))
    fitted = isotonic_regression(positions - offsets).x
    return np.asarray(np.clip(fitted, low, high - offsets[-1]) + offsets)


def encode_clusters(labels: Any, noise_label: Any) -> tuple[Array, Array]:
    """Each row's code, which is -1 for noise, and the clusters' sorted names."""
    codes, names = encode_labels(labels)
    if noise_label is None:
        return codes, names
    is_cluster = ~find_noise_categories(names, noise_label)
    return np.where(is_cluster, is_cluster.cumsum() - 1, -1)[codes], names[is_cluster]


def compute_band_starts(sizes: Array) -> tuple[Array, float]:
    """Where bands of these sizes start when stacked with gaps, and the length of the stack."""
    gap = sizes.sum() * min(0.02, 0.2 / len(sizes))
    ends = (sizes + gap).cumsum()
    return ends - sizes, float(ends[-1] + gap)


def get_margin_transform(ax: Axes, side: Literal["left", "right", "top"]) -> Transform:
    """Inches from one side of ``ax``, and Axes fractions along it."""
    # transAxes is affine, but Matplotlib annotates it as any Transform.
    origin = ScaledTranslation(side == "right", side == "top", ax.transAxes)  # type: ignore[arg-type]
    inches = ax.figure.dpi_scale_trans + origin
    if side == "top":
        return blended_transform_factory(ax.transAxes, inches)
    return blended_transform_factory(inches, ax.transAxes)


def label_bands(
    ax: Axes,
    centers: Array,
    sizes: Array,
    texts: Sequence[str],
    colors: Array | None = None,
    side: Literal["left", "right"] = "left",
) -> None:
    """Label the bands at ascending ``centers`` of the y axis, whose limits must be set.

    Crowded labels move apart, on leader lines. If they cannot all fit, the largest bands' do.
    """
    low, high = sorted(ax.get_ylim())
    line_points = 1.05 * FontProperties(size="small").get_size_in_points()
    capacity = max(int(72 * ax.bbox.height / ax.figure.dpi / line_points), 1)
    indices = np.sort(np.argsort(-sizes, kind="stable")[:capacity])
    spacing = (high - low) / capacity
    positions = separate_positions(centers[indices], spacing, low + spacing / 2, high - spacing / 2)
    axis = ax.yaxis
    if side == "right":
        secondary = ax.secondary_yaxis("right")
        secondary.spines[:].set_visible(False)
        axis = secondary.yaxis
    axis.set_ticks(positions, [texts[i] for i in indices], fontsize="small", **LITERAL)
    axis.set_tick_params(length=0, pad=72 * _LEADER_INCHES + 2)
    offset = -_LEADER_INCHES if side == "left" else _LEADER_INCHES
    segments = [[(0, y), (offset, end)] for y, end in zip(centers[indices], positions, strict=True)]
    transform = blended_transform_factory(get_margin_transform(ax, side), ax.transData)
    colors = get_cluster_colors(indices) if colors is None else colors[indices]
    leaders = LineCollection(
        segments, colors=colors, linewidths=1.2, transform=transform, clip_on=False, in_layout=False
    )
    ax.add_collection(leaders, autolim=False)


def set_column_labels(ax: Axes, positions: Array, texts: Sequence[str]) -> None:
    """Label the x axis, vertically if the texts would overlap."""
    column_inches = ax.bbox.width / ax.figure.dpi / len(texts)
    rotation = 90 if estimate_text_inches(texts) > 0.8 * column_inches else 0
    ax.set_xticks(positions, texts, fontsize="small", rotation=rotation, **LITERAL)


def add_colorbar(ax: Axes, mappable: ScalarMappable, label: str, **options: Any) -> None:
    """A color bar that takes less than an inch to the right of ``ax``."""
    bar = ax.inset_axes((0.12, 0.15, 0.14, 0.7), transform=get_margin_transform(ax, "right"))
    ax.figure.colorbar(mappable, cax=bar, label=label, **options)


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> Legend:
    """A legend whose texts are literal, also those with a leading underscore."""
    handles, texts = zip(*entries, strict=True)
    legend = ax.legend(handles, texts, fontsize="small", frameon=False, **options)
    plt.setp(legend.get_texts(), **LITERAL)
    return legend
