"""The distribution of consensus values over pairs of rows."""

import math
from typing import NamedTuple

import numpy as np

from .._execution.threads import run_ranges
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.consensus.cooccurrence import (
    BINS,
    HISTOGRAM_SIZE,
    accumulate_histogram,
    accumulate_histogram_of_pairs,
)
from ..kernels.simd.panels import allocate_aligned
from ..kernels.simd.tile import ROW_BYTES
from ._bits import estimate_pair_cost, pack_bit_panels

MAX_EXACT_HISTOGRAM_ROWS = 8192
SAMPLED_PAIR_COUNT = 2**20  # So a fraction of pairs has a standard error of 0.0005 at most.
# Fixed blocks of rows keep the order of sums, and their columns fill complete cache lines.
_BLOCK_ROWS = 64
_LINE_VALUES = 16
_GRID = np.arange(BINS + 1) / BINS
_AMBIGUOUS = (_GRID > 0.1) & (_GRID <= 0.9)
_TERMS = {"pac": _AMBIGUOUS * 1.0, "sharpness": 4 * (_GRID - 0.5) ** 2, "area": 1 - _GRID}
_NO_DISTANCES = np.empty((0, 0), np.float32)


class PairHistogram(NamedTuple):
    """Counts and sums over the pairs that were sampled together."""

    counts: Array
    total: float
    squares: float
    visited_count: int  # Including those never sampled together.
    is_estimate: bool

    @property
    def cosampled_count(self) -> int:
        return int(self.counts.sum())

    def compute_cdf(self) -> Array:
        return np.asarray(self.counts.cumsum() / (self.cosampled_count or math.nan))

    def compute_scores(self) -> dict[str, float]:
        """PAC, sharpness and area, each with its standard error from the choice of pairs."""
        count = self.cosampled_count or math.nan
        scores = {
            "pac": self.counts[_AMBIGUOUS].sum() / count,
            "sharpness": min(max(1 - 4 * (self.total - self.squares) / count, 0), 1)
            if self.cosampled_count
            else math.nan,
            "area": 1 - self.total / count,
        }
        for name, term in _TERMS.items():
            scores[f"{name}_error"] = 0.0
            if self.is_estimate:
                deviations = term - self.counts @ term / count
                scores[f"{name}_error"] = math.sqrt(self.counts @ deviations**2) / count
        return scores


def _allocate_counts() -> Array:
    return np.zeros((ROW_BYTES // 8, HISTOGRAM_SIZE), np.int64)


def _merge_parts(
    parts: list[tuple[Array, float, float]], visited_count: int, is_estimate: bool
) -> PairHistogram:
    part_counts, totals, squares = zip(*parts, strict=True)
    counts = np.concatenate(part_counts).sum(axis=0)[:-1]
    return PairHistogram(counts, sum(totals), sum(squares), visited_count, is_estimate)


def allocate_distances(n: int) -> Array:
    """A matrix for `compute_exact_histogram`. An odd row stride makes column writes fast."""
    side = (ceil_div(n, _LINE_VALUES) | 1) * _LINE_VALUES
    return allocate_aligned((side, side), _NO_DISTANCES.dtype)


def compute_exact_histogram(
    bits: Array, n_jobs: int | None, distances: Array = _NO_DISTANCES
) -> PairHistogram:
    """Count every pair, and fill `allocate_distances`, if given, with 1 - M."""
    n, panels = len(bits), pack_bit_panels(bits)

    def accumulate_range(start: int, stop: int) -> tuple[Array, float, float]:
        counts = _allocate_counts()
        return counts, *accumulate_histogram(panels, bits.shape[2], distances, counts, start, stop)

    parts = run_ranges(
        accumulate_range, n, n * estimate_pair_cost(bits) / 2, n_jobs, multiple=_BLOCK_ROWS
    )
    return _merge_parts(parts, n * (n - 1) // 2, is_estimate=False)


def draw_pairs(n: int, seed: int, n_jobs: int | None) -> Array | None:
    """A random sample of pairs, or None if all pairs are to be counted."""
    if n <= MAX_EXACT_HISTOGRAM_ROWS:
        return None
    pairs = np.empty((SAMPLED_PAIR_COUNT, 2), np.intp)

    def draw_range(start: int, stop: int) -> None:
        rng = np.random.default_rng([seed, start])
        # One first row from each of equal intervals, so that they are read in order.
        positions = (np.arange(start, stop) + rng.random(stop - start)) * (n / len(pairs))
        first = pairs[start:stop, 0] = np.minimum(positions.astype(np.intp), n - 1)
        second = rng.integers(n - 1, size=stop - start)
        pairs[start:stop, 1] = second + (second >= first)

    run_ranges(draw_range, len(pairs), 15, n_jobs)
    return as_readonly_array(pairs)


def compute_histogram(bits: Array, pairs: Array | None, n_jobs: int | None) -> PairHistogram:
    """Count the result of `draw_pairs`."""
    if pairs is None:
        return compute_exact_histogram(bits, n_jobs)

    def accumulate_range(start: int, stop: int) -> tuple[Array, float, float]:
        counts = _allocate_counts()
        return counts, *accumulate_histogram_of_pairs(
            as_readonly_array(bits), pairs[start:stop], counts
        )

    return _merge_parts(
        run_ranges(accumulate_range, len(pairs), 10 * estimate_pair_cost(bits), n_jobs),
        len(pairs),
        True,
    )
