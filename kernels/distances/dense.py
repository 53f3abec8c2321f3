"""Blocks of a distance matrix."""

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import (
    allocate_scratch,
    broadcast_samples,
    load_like,
    load_panel,
    store,
    store_clipped,
)
from ..simd.panels import allocate_empty_panels_like, get_lane_count, pack_panel
from ..simd.tile import ROW_BYTES, ROWS, Tile, sum_rows, transpose
from .metrics import Metric, distance

_MAX_LANES = ROW_BYTES // 4
_STRIP_BYTES = 1 << 18  # Of the packed columns that stay in cache.


@inline
def _store_tile(out: Array, row: int, column: int, tile: Tile, height: int, width: int) -> None:
    # Masked stores are slow on some CPUs, so only the edges use them.
    if row + height <= out.shape[0] and column + width <= out.shape[1]:
        store(out, (row, column), tile)
    else:
        edge = allocate_scratch(out, _MAX_LANES, _MAX_LANES)
        store(edge, (0, 0), tile)
        for r in range(min(height, out.shape[0] - row)):
            store_clipped(out, (row + r, column), load_like(edge, (r, 0), sum_rows(tile)))


@kernel
def fill_distances(
    metric: Metric,
    X: Array,
    Y: Array,
    out: Array,
    bounds: tuple[int, int, int, int],
    direct: bool,
    transposed: bool,
) -> None:
    """Write the distances from ``X[a:b]`` to ``Y[c:d]``, for ``bounds`` (a, b, c, d).

    They go to ``out[a:b, c:d]`` if ``direct`` and to ``out[c:d, a:b]`` if ``transposed``;
    with both, pairs below the diagonal are not computed. Bounds are whole panels or the
    ends.
    """
    top, bottom, start, stop = bounds
    lanes = get_lane_count(Y)
    strip_rows = max(min(_STRIP_BYTES // (Y.shape[1] * Y.itemsize), 1024, len(Y)), 1)
    strip = allocate_empty_panels_like(Y, strip_rows, Y.shape[1])
    for left in range(start, stop, len(strip) * lanes):
        right = min(left + len(strip) * lanes, stop)
        for column in range(left, right, lanes):
            pack_panel(Y, column, strip, (column - left) // lanes)
        for block_top in range(top, bottom, lanes):
            first = max(left, block_top) if direct and transposed else left
            for row in range(block_top, min(block_top + lanes, bottom), ROWS):
                x = broadcast_samples(X, row, ROWS)
                for column in range(first, right, lanes):
                    tile = distance(metric, x, load_panel(strip, column - left))
                    if direct:
                        _store_tile(out, row, column, tile, ROWS, lanes)
                    if transposed:
                        _store_tile(out, column, row, transpose(tile), lanes, ROWS)
