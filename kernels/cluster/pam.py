"""k-medoids by FasterPAM's eager swaps (Schubert and Rousseeuw 2021), in resumable steps.

One pass over the samples evaluates every swap of a medoid for any of a panel of candidates,
and the best of them is applied at once. A fit ends when no swap decreases the loss.
"""

from typing import NamedTuple

import numpy as np

from .._compiler.code_size import UNLIMITED_BUDGET, inline_kernel
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.bits import trailing_zeros
from ..simd.memory import load, load_like, store, zeros
from ..simd.panels import allocate_empty_panels_like, get_lane_count
from ..simd.tile import ROW_BYTES, astype, lane_bits, min_lanes, minimum, zeros_like
from .random import derive_seed, draw_uniform

_MIN_RELATIVE_GAIN = 1e-12  # So that rounding errors cannot cause a cycle of swaps.
_PACKED_COUNT, _FIT_INDEX, _PANEL_INDEX, _IDLE_COUNT = range(4)


class Medoids(NamedTuple):
    indices: Array
    distances: Array  # [label, i] is the distance from sample i to that medoid.
    nearest_labels: Array  # Each sample's nearest and second nearest medoid,
    nearest_distances: Array  # and its distances to them.
    removal_costs: Array  # By medoid and candidate: the loss that removing the medoid adds.


class PamState(NamedTuple):
    panels: Array  # [p, i, lane] is the distance from candidate p * lanes + lane to sample i.
    medoids: Medoids
    losses: Array  # The minimum so far, by K.
    cursor: Array


# Python calls these two uncompiled: Ctrl-C can crash a kernel that returns a named tuple.
def create_medoids(like: Array, sample_count: int, max_k: int) -> Medoids:
    """Uninitialized medoids for distances of the dtype of ``like``."""
    return Medoids(
        np.empty(max_k, np.intp),
        np.empty((max_k, sample_count), like.dtype),
        np.empty((sample_count, 2), np.intp),
        np.empty((sample_count, 2), like.dtype),
        np.empty((max_k, ROW_BYTES // like.itemsize), np.float64),
    )


def create_pam_state(D: Array, medoids: Medoids, k_count: int) -> PamState:
    sample_count = len(medoids.nearest_labels)
    panels = allocate_empty_panels_like(D, sample_count, sample_count)
    return PamState(panels, medoids, np.empty(k_count, np.float64), np.zeros(4, np.intp))


_create_medoids_in_kernel = kernel(create_medoids)
_create_pam_state_in_kernel = kernel(create_pam_state)


@inline
def _pack_candidates(D: Array, rows: Array, panels: Array, panel: int) -> None:
    lanes = get_lane_count(panels)
    for lane in range(lanes):
        row = np.uintp(rows[min(panel * lanes + lane, len(rows) - 1)])
        for i in range(len(rows)):
            panels[np.uintp(panel), i, lane] = D[row, np.uintp(rows[i])]


@inline
def _update_nearest_medoids(medoids: Medoids, i: int, label: int) -> None:
    """Rank a medoid among the two nearest to sample i."""
    labels, nearest = medoids.nearest_labels, medoids.nearest_distances
    distance = medoids.distances[np.uintp(label), i]
    if distance < nearest[i, 0]:
        labels[i, 0], labels[i, 1] = label, labels[i, 0]
        nearest[i, 0], nearest[i, 1] = distance, nearest[i, 0]
    elif distance < nearest[i, 1]:
        labels[i, 1], nearest[i, 1] = label, distance


@inline
def _reset_nearest_medoids(medoids: Medoids, i: int) -> None:
    medoids.nearest_labels[i, 0] = medoids.nearest_labels[i, 1] = 0
    medoids.nearest_distances[i, 0] = medoids.nearest_distances[i, 1] = np.inf


@inline
def _compute_loss(medoids: Medoids) -> float:
    total = 0.0
    for i in range(len(medoids.nearest_distances)):
        total += medoids.nearest_distances[i, 0]
    return total


@inline_kernel
def draw_medoid(medoids: Medoids, label: int, seed: int) -> int:
    """Draw a sample in proportion to its distance from the medoids before ``label``."""
    nearest, fraction = medoids.nearest_distances, draw_uniform(seed, label)
    index = int(fraction * len(nearest))
    if label:
        remaining = fraction * _compute_loss(medoids)
        for i in range(len(nearest)):
            if nearest[i, 0] > 0 and remaining >= 0:
                index = i
            remaining -= nearest[i, 0]
    return index


@inline_kernel
def add_medoid(medoids: Medoids, label: int, index: int, block: Array, column: int) -> None:
    """Append the sample ``index``, whose distances are ``block[:, column]``."""
    medoids.indices[label] = index
    for i in range(len(block)):
        if label == 0:
            _reset_nearest_medoids(medoids, i)
        medoids.distances[np.uintp(label), i] = block[i, np.uintp(column)]
        _update_nearest_medoids(medoids, i, label)


@inline
def _apply_best_swap(medoids: Medoids, k: int, block: Array, column: int) -> tuple[int, int]:
    """Apply the best swap for one of the panel of candidates from ``block[:, column]`` on.

    Returns the medoid's label, or -1 if no swap decreases the loss, and the candidate's lane.
    The caller updates ``medoids.indices``.
    """
    costs, nearest = medoids.removal_costs, medoids.nearest_distances
    labels = medoids.nearest_labels
    common_losses, loss = zeros_like(astype(zeros(block, 1), costs)), 0.0
    for label in range(k):
        store(costs, (label, 0), common_losses)
    for i in range(len(nearest)):
        distances, index = load(block, (i, column)), (labels[i, 0], 0)
        if_retained = astype(minimum(distances, nearest[i, 0]), costs)
        if_removed = astype(minimum(distances, nearest[i, 1]), costs)
        common_losses += if_retained
        store(costs, index, load_like(costs, index, common_losses) + (if_removed - if_retained))
        loss += nearest[i, 0]
    removed_medoid, lane = -1, 0
    best_loss = loss - _MIN_RELATIVE_GAIN * abs(loss)
    for label in range(k):
        losses = common_losses + load_like(costs, (label, 0), common_losses)
        min_loss = min_lanes(losses)
        if min_loss < best_loss:
            removed_medoid, lane = label, trailing_zeros(lane_bits(losses == min_loss))
            best_loss = min_loss
    if removed_medoid >= 0:
        for i in range(len(nearest)):
            medoids.distances[np.uintp(removed_medoid), i] = block[i, np.uintp(column + lane)]
            start, stop = removed_medoid, removed_medoid + 1
            if labels[i, 0] == removed_medoid or labels[i, 1] == removed_medoid:
                start, stop = 0, k
                _reset_nearest_medoids(medoids, i)
            for label in range(start, stop):
                _update_nearest_medoids(medoids, i, label)
    return removed_medoid, lane


@kernel
def apply_swaps(medoids: Medoids, block: Array, candidates: Array) -> bool:
    """Try each panel of ``candidates``, whose distances are the columns of ``block``.

    Their count is a multiple of the lane count. Returns whether any swap was applied.
    """
    has_swapped = False
    for column in range(0, len(candidates), get_lane_count(block)):
        label, lane = _apply_best_swap(medoids, len(medoids.indices), block, column)
        if label >= 0:
            medoids.indices[label] = candidates[column + lane]
            has_swapped = True
    return has_swapped


@kernel
def advance_pam(
    D: Array,
    rows: Array,
    ks: Array,
    state: PamState,
    n_init: int,
    seed: int,
    labels: Array,
    budget: int,
) -> bool:
    """Do about ``budget`` multiply-adds of work, and return whether every fit is complete."""
    panels, medoids, losses, cursor = state
    lanes = get_lane_count(D)
    while budget > 0 and cursor[_FIT_INDEX] < len(ks) * n_init:
        budget -= 8 * len(rows) * lanes
        if cursor[_PACKED_COUNT] < len(panels):
            _pack_candidates(D, rows, panels, cursor[_PACKED_COUNT])
            cursor[_PACKED_COUNT] += 1
            continue
        k_index, start = cursor[_FIT_INDEX] // n_init, cursor[_FIT_INDEX] % n_init
        k, start_seed = ks[k_index], derive_seed(seed, start)
        if not cursor[_PANEL_INDEX]:
            for label in range(k):
                index = draw_medoid(medoids, label, start_seed)
                add_medoid(medoids, label, index, panels[index // lanes], index % lanes)
        # Starts that visited the candidates in one order would mostly reach one optimum.
        first_panel = int(draw_uniform(start_seed, k) * len(panels))
        panel = (first_panel + cursor[_PANEL_INDEX]) % len(panels)
        label, lane = _apply_best_swap(medoids, k, panels[panel], 0)
        cursor[_PANEL_INDEX] += 1
        cursor[_IDLE_COUNT] += 1
        if label >= 0:
            medoids.indices[label] = panel * lanes + lane
            cursor[_IDLE_COUNT] = 0
        if cursor[_IDLE_COUNT] == len(panels):
            cursor[_FIT_INDEX] += 1
            cursor[_PANEL_INDEX] = cursor[_IDLE_COUNT] = 0
            loss = _compute_loss(medoids)
            if not start or loss < losses[k_index]:
                losses[k_index] = loss
                for i in range(len(rows)):
                    labels[k_index, i] = medoids.nearest_labels[i, 0]
    return bool(cursor[_FIT_INDEX] == len(ks) * n_init)


@inline_kernel
def fit_pam(D: Array, rows: Array, ks: Array, n_init: int, seed: int, labels: Array) -> Array:
    """Fill ``labels[j]`` with the best of ``n_init`` fits of ``rows`` for ``ks[j]``.

    Returns their sums of distances to the medoids.
    """
    max_k = 0
    for k in ks:
        max_k = max(max_k, k)
    state = _create_pam_state_in_kernel(D, _create_medoids_in_kernel(D, len(rows), max_k), len(ks))
    advance_pam(D, rows, ks, state, n_init, seed, labels, UNLIMITED_BUDGET)
    return state.losses
