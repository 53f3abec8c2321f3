"""Columns of a frame as colored tracks above a heatmap."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Patch

from .._imports import import_dependency
from .._typing import Array
from .._validation.columns import Column, read_columns
from .._validation.labels import encode_labels
from ._style import (
    LINE_INCHES,
    LITERAL,
    MISSING_COLOR,
    add_legend,
    estimate_text_inches,
    get_cluster_colors,
    get_margin_transform,
)

_MAX_LISTED_CATEGORIES = 30
_MAX_LEGEND_ROWS = 34
_COLORMAPS = ("Greens", "Purples", "Oranges", "Reds")

type LegendEntry = tuple[Any, str]  # A color, or None for a heading, and a text.


class Track(NamedTuple):
    name: str
    colors: Array  # Shape (n_samples, 3).
    legend: list[LegendEntry]


def _align_rows(annotations: Any, sample_names: Array | None, row_count: int) -> Any:
    """``annotations`` as a frame with the fitted rows, in their order."""
    if hasattr(annotations, "iloc") and sample_names is not None:
        names = import_dependency("pandas").Index(sample_names.tolist())
        if not annotations.index.equals(names):
            if annotations.index.has_duplicates or not names.isin(annotations.index).any():
                raise ValueError(
                    "annotations must have a unique index that shares values with the index of X."
                )
            annotations = annotations.reindex(names)
    narwhals = import_dependency("narwhals")
    frame = narwhals.from_native(annotations, eager_only=True, allow_series=True)
    if len(frame) != row_count:
        raise ValueError(f"annotations must have {row_count:,} rows; got {len(frame):,}.")
    return frame.to_frame() if isinstance(frame, narwhals.Series) else frame


def _color_numbers(values: Array, colormap_name: str) -> tuple[Array, list[LegendEntry]]:
    finite = values[np.isfinite(values)]
    norm = Normalize(finite.min(), finite.max())

    def get_colors(numbers: Array) -> Array:
        return np.asarray(plt.colormaps[colormap_name](0.25 + 0.75 * norm(numbers))[:, :3])

    ticks = np.unique([finite.min(), np.median(finite), finite.max()])
    legend = [(color, f"{tick:.4g}") for color, tick in zip(get_colors(ticks), ticks, strict=True)]
    return np.where(np.isfinite(values)[:, None], get_colors(values), MISSING_COLOR), legend


def _color_categories(
    column: Column, values: Array, is_present: Array, first_code: int
) -> tuple[Array, list[LegendEntry]]:
    codes, categories = np.full(len(values), -1), np.empty(0)
    if is_present.any():
        present_codes, categories = encode_labels(values[is_present])
        codes[is_present] = first_code + present_codes
    legend = [(get_cluster_colors(first_code + i), str(name)) for i, name in enumerate(categories)]
    if column.levels is not None:
        legend = [legend[i] for i in np.argsort(list(map(column.levels.index, categories)))]
    return get_cluster_colors(codes), legend


def create_tracks(
    annotations: Any, sample_names: Array | None, row_count: int, first_code: int
) -> list[Track]:
    """A track for each column. Categories take the palette's colors from ``first_code``."""
    frame = _align_rows(annotations, sample_names, row_count)
    columns = read_columns(frame.to_native(), "annotations", "gower")
    tracks, colormap_index = [], 0
    for series, column in zip(frame.iter_columns(), columns, strict=True):
        is_present = ~series.is_null().to_numpy()
        is_continuous = series.dtype.is_numeric() and np.isfinite(column.values).any()
        if is_continuous:
            is_present = np.isfinite(column.values)
            colormap_name = _COLORMAPS[colormap_index % len(_COLORMAPS)]
            colors, legend = _color_numbers(column.values, colormap_name)
            colormap_index += 1
        else:
            values = np.fromiter(series.to_list(), object, row_count)
            colors, legend = _color_categories(column, values, is_present, first_code)
            first_code += len(legend)
        if (hidden_count := len(legend) - _MAX_LISTED_CATEGORIES) > 0:
            legend[_MAX_LISTED_CATEGORIES:] = [("none", f"and {hidden_count:,} more")]
        if not is_present.all():
            legend.append((MISSING_COLOR, "missing"))
        tracks.append(Track("" if series.name is None else str(series.name), colors, legend))
    return tracks


def _split_legend(tracks: list[Track]) -> list[list[LegendEntry]]:
    """The legend's columns. No track is split between two."""
    columns: list[list[LegendEntry]] = []
    for track in tracks:
        if track.legend:
            if not columns or len(columns[-1]) + len(track.legend) >= _MAX_LEGEND_ROWS:
                columns.append([])
            columns[-1] += [(None, track.name), *track.legend]
    return columns


def estimate_legend_inches(tracks: list[Track]) -> float:
    columns = _split_legend(tracks)
    return sum(0.5 + estimate_text_inches(text for _, text in column) for column in columns)


def draw_tracks(ax: Axes, tracks: list[Track], rows: Array) -> None:
    """Draw ``rows`` of the tracks above ``ax``, and their legend beyond its color bar."""
    bounds = (0, 0.05, 1, LINE_INCHES * len(tracks))
    strip = ax.inset_axes(bounds, transform=get_margin_transform(ax, "top"))
    strip.imshow([track.colors[rows] for track in tracks], aspect="auto", interpolation="nearest")
    strip.hlines(np.arange(len(tracks) + 1) - 0.5, *strip.get_xlim(), colors="white")
    names = [track.name for track in tracks]
    strip.set_yticks(range(len(tracks)), names, fontsize="small", **LITERAL)
    strip.set(xticks=[], frame_on=False)
    strip.tick_params(length=0)
    if not (columns := _split_legend(tracks)):
        return
    row_count = max(map(len, columns))
    cells = [
        cell for column in columns for cell in [*column, *[(None, "")] * row_count][:row_count]
    ]
    entries: list[tuple[Artist, str]] = [
        (Patch(facecolor="none" if color is None else color), text) for color, text in cells
    ]
    legend = add_legend(
        ax,
        entries,
        ncols=len(columns),
        loc="upper left",
        bbox_to_anchor=(0.8, 1),
        bbox_transform=get_margin_transform(ax, "right"),
        handlelength=1,
        labelspacing=0.25,
        columnspacing=1,
    )
    for (color, _), text in zip(cells, legend.get_texts(), strict=True):
        if color is None:
            text.set_fontweight("bold")
