"""One iteration of each kind of c-means, and the loop and stop rule that they share."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._compiler.code_size import inline_kernel, optimize_for_size
from .._compiler.decorators import dispatch_on_type, inline, kernel
from .._typing import Array
from .sums import allocate_ranks, create_totals, rank_clusters, sum_fuzzy, sum_ranked, sum_rough
from .thresholds import ADAPTIVE, choose_thresholds

type Rule = Any

MIN_LOWER_WEIGHT = 0.51
HISTORY_LENGTH = 32  # The longest cycle that the stop rule sees.
_SUMMATION_ERROR = 2.0**-36  # Relative, for a mean of equal values.


# Inlined into `run_iterations`, which saves optimizing the passes once more.
@partial(dispatch_on_type, inline="always")
def sum_samples(self: Rule, X: Array, weights: Array, centers: Array, totals: Array) -> None:
    """Add the totals of all of X, in the layout that `sums` describes."""


@inline_kernel
def sum_rough_fuzzy(
    X: Array,
    weights: Array,
    centers: Array,
    m: float,
    threshold: float,
    is_mitra: bool,
    totals: Array,
) -> None:
    ranks = allocate_ranks(X)
    rank_clusters(X, weights, centers, m, ranks, totals)
    thresholds = choose_thresholds(ranks, len(X), weights, threshold, len(centers))
    sum_ranked(X, weights, ranks, thresholds, is_mitra, totals)


class FuzzyRule(NamedTuple):
    m: float
    weight: float = 1.0

    def sum_samples(self, X: Array, weights: Array, centers: Array, totals: Array) -> None:
        sum_fuzzy(X, weights, centers, self.m, totals)


class RoughRule(NamedTuple):
    ratio: float
    weight: float

    def sum_samples(self, X: Array, weights: Array, centers: Array, totals: Array) -> None:
        sum_rough(X, weights, centers, self.ratio, totals)


class MarginRule(NamedTuple):
    """Rough-fuzzy c-means. ``threshold`` may be ADAPTIVE or MEAN, and ``weight`` ADAPTIVE."""

    m: float
    weight: float
    is_mitra: bool
    threshold: float

    def sum_samples(self, X: Array, weights: Array, centers: Array, totals: Array) -> None:
        sum_rough_fuzzy(X, weights, centers, self.m, self.threshold, self.is_mitra, totals)


@kernel
def weigh_regions(totals: Array, weight: float) -> Array:
    """Two rows: the weight of each cluster's lower approximation, and its roughness."""
    optimize_for_size()
    c = len(totals) // 2
    result = np.zeros((2, c))
    for k in range(c):
        if totals[c + k, -1] > 0:
            result[1, k] = totals[c + k, -1] / (totals[k, -1] + totals[c + k, -1])
        result[0, k] = max(1 - result[1, k], MIN_LOWER_WEIGHT) if weight == ADAPTIVE else weight
    return result


@kernel
def move_centers(totals: Array, weight: float, centers: Array) -> Array:
    """The next centers. Only the first empty cluster moves, to the worst-fitted sample."""
    optimize_for_size()
    c, d = centers.shape
    moved, weights = np.empty((c, d), centers.dtype), weigh_regions(totals, weight)
    can_relocate = totals[-1, d] > 0
    for k in range(c):
        lower, boundary = totals[k, d], totals[c + k, d]
        for f in range(d):
            if lower > 0 and boundary > 0:
                boundary_mean = totals[c + k, f] / boundary
                moved[k, f] = boundary_mean + weights[0, k] * (totals[k, f] / lower - boundary_mean)
            elif lower + boundary > 0:
                moved[k, f] = (totals[k, f] + totals[c + k, f]) / (lower + boundary)
            else:
                moved[k, f] = totals[-1, f] if can_relocate else centers[k, f]
        can_relocate &= lower + boundary > 0
    return moved


class CenterHistory(NamedTuple):
    """A start's recent states. Those of iteration t are in slot ``t % len(costs)``.

    A coordinate of magnitude above ``extreme_magnitude`` ignores a shift within rounding error:
    a center one ulp off a fill value would give those rows weight in every other center.
    """

    centers: Array
    states: Array
    costs: Array
    extreme_magnitude: float


@inline
def _is_within_tolerance(
    states: Array, slot: int, centers: Array, max_squared_shift: float
) -> bool:
    optimize_for_size()
    for k in range(len(centers)):
        shift = 0.0
        for f in range(centers.shape[1]):
            difference = np.float64(states[slot, k, f]) - centers[k, f]
            shift += difference * difference
        if not shift <= max_squared_shift:
            return False
    return True


@kernel
def update_centers(
    history: CenterHistory, totals: Array, weight: float, iteration: int, max_squared_shift: float
) -> bool:
    """Update ``history.centers``; return whether they converged or closed a cycle.

    ``max_squared_shift`` bounds each center's squared shift; a negative one never stops.
    A cycle ends at its state of least cost.
    """
    optimize_for_size()
    centers, states, costs, extreme_magnitude = history
    moved, current_slot = move_centers(totals, weight, centers), iteration % len(costs)
    costs[current_slot] = totals[-1, -1]
    for k in range(len(centers)):
        for f in range(centers.shape[1]):
            states[current_slot, k, f] = centers[k, f]
            magnitude, shift = abs(centers[k, f]), abs(moved[k, f] - centers[k, f])
            if magnitude <= extreme_magnitude or shift > _SUMMATION_ERROR * magnitude:
                centers[k, f] = moved[k, f]
    best = current_slot
    if max_squared_shift < 0:
        return False
    for age in range(min(iteration + 1, len(costs))):
        slot = (iteration - age) % len(costs)
        best = slot if costs[slot] < costs[best] else best
        if _is_within_tolerance(states, slot, centers, max_squared_shift):
            if age > 0:
                for k in range(len(centers)):
                    for f in range(centers.shape[1]):
                        centers[k, f] = states[best, k, f]
            return True
    return False


@kernel
def run_iterations(
    rule: Rule,
    X: Array,
    weights: Array,
    history: CenterHistory,
    start: int,
    stop: int,
    max_squared_shift: float,
) -> tuple[int, bool]:
    """Run iterations ``start`` to ``stop``. Returns the count reached and whether it converged."""
    optimize_for_size()
    for iteration in range(start, stop):
        totals = create_totals(history.centers)
        sum_samples(rule, X, weights, history.centers, totals)
        if update_centers(history, totals, rule.weight, iteration, max_squared_shift):
            return iteration + 1, True
    return stop, False
