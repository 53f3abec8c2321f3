"""The weighted sample of rows on which large fits are seeded."""

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array

MAX_SEEDING_MAGNITUDE = 2.0**480
_MAX_COST = MAX_SEEDING_MAGNITUDE**2


@inline
def _read_row(costs: Array, weights: Array, is_certain: Array, i: int) -> tuple[float, float]:
    """The row's weight, which is 0 if it is certain to be drawn, and its weighted cost."""
    row = np.uintp(i)
    weight = weights[row] if len(weights) else 1.0
    if is_certain[row]:
        weight = 0.0
    return weight, weight * min(np.float64(costs[row]), _MAX_COST)


@kernel
def draw_by_cost(costs: Array, weights: Array, uniforms: Array) -> tuple[Array, Array]:
    """Sorted indices of a draw for each of ``uniforms``, and weights that undo its bias.

    Half the probability of a draw follows the cost. A row that is certain to be drawn is
    added separately, so that an extreme row takes no probability from other distant rows.
    """
    optimize_for_size()
    size = len(uniforms)
    is_certain, certain_count = np.zeros(len(costs), np.bool_), 0
    indices, drawn_weights = np.empty(2 * size, np.intp), np.empty(2 * size)
    while True:
        total_weight = total_cost = max_weight = max_cost = 0.0
        remaining_count = 0
        for i in range(len(costs)):
            weight, cost = _read_row(costs, weights, is_certain, i)
            total_weight += weight
            total_cost += cost
            max_weight = max(max_weight, weight)
            max_cost = max(max_cost, cost)
            remaining_count += weight > 0
        mean_cost = total_cost / total_weight
        if mean_cost == 0:
            mean_cost = 1.0
        # There is one draw from each of ``size`` equal parts of the total.
        step = (total_cost / mean_cost + total_weight) / size
        if max_cost / mean_cost + max_weight <= step:
            break
        large_count = 0
        for i in range(len(costs)):
            weight, cost = _read_row(costs, weights, is_certain, i)
            if cost / mean_cost + weight > step:
                indices[large_count] = i  # Each exceeds a part, so there are at most ``size``.
                large_count += 1
        if not 0 < large_count <= size - certain_count or large_count == remaining_count:
            break
        for j in range(large_count):
            is_certain[indices[j]] = True
        certain_count += large_count

    count = draw = 0
    end, target = 0.0, uniforms[0] * step
    for i in range(len(costs)):
        if is_certain[i]:
            indices[count] = i
            drawn_weights[count] = weights[i] if len(weights) else 1.0
            count += 1
        weight, cost = _read_row(costs, weights, is_certain, i)
        probability = cost / mean_cost + weight
        end += probability
        while target < end:
            indices[count] = i
            drawn_weights[count] = step * (weight / probability)
            count += 1
            draw += 1
            target = (draw + uniforms[draw]) * step if draw < size else np.inf
    return indices[:count], drawn_weights[:count]
