"""Greedy k-means++ (Arthur and Vassilvitskii 2007), in resumable steps.

Each center is the best of ``TRIAL_COUNT`` samples drawn in proportion to their squared distance
from the previous centers. That count is fixed, so the first k centers are the seeding for k.
"""

from typing import NamedTuple

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..distances.metrics import compute_squared_distance
from ..simd.memory import broadcast_samples, load, load_like, load_panel, store, zeros
from ..simd.panels import get_lane_count
from ..simd.tile import ROWS, astype, minimum, sum_lanes
from .random import draw_uniform

TRIAL_COUNT = 8
_PANELS_PER_BLOCK = 32  # Within a block, sums are accumulated in the dtype of the samples.
_SELECTED_COUNT, _IS_EVALUATING, _NEXT_PANEL, _BEST_TRIAL = range(4)


class Seeding(NamedTuple):
    selected: Array  # Indices of the samples that are centers.
    weights: Array  # Padded to complete panels with zeros.
    min_distances: Array  # Squared, to the nearest center.
    cumulative: Array  # Cumulative sum of weights * min_distances, by panel.
    trial_indices: Array
    trials: Array  # Their coordinates.
    trial_distances: Array  # By trial: what ``min_distances`` would become.
    potentials: Array  # By trial and lane.
    cursor: Array


@kernel
def create_seeding(
    panels: Array, n_samples: int, weights: Array, n_centers: int
) -> tuple[Array, ...]:
    """The fields of a `Seeding`. Empty ``weights`` stand for equal weights."""
    optimize_for_size()
    padded = np.empty(len(panels) * get_lane_count(panels), panels.dtype)
    max_weight = 0.0
    for i in range(len(weights)):
        max_weight = max(max_weight, weights[i])
    for i in range(len(padded)):
        if i < len(weights):
            padded[i] = weights[i] / max_weight
        else:
            padded[i] = 1.0 if i < n_samples else 0.0
    return (
        np.empty(n_centers, np.intp),
        padded,
        np.empty(len(padded), panels.dtype),
        np.empty(len(panels), np.float64),
        np.empty(TRIAL_COUNT, np.intp),
        np.empty((TRIAL_COUNT, panels.shape[1]), panels.dtype),
        np.empty((TRIAL_COUNT, len(padded)), panels.dtype),
        np.empty((TRIAL_COUNT, get_lane_count(panels)), np.float64),
        np.zeros(4, np.intp),
    )


@inline
def reset_seeding(seeding: Seeding) -> None:
    cursor = seeding.cursor
    cursor[_SELECTED_COUNT] = cursor[_IS_EVALUATING] = cursor[_NEXT_PANEL] = 0


@inline
def _find_sample(seeding: Seeding, fraction: float) -> int:
    """The sample at which the cumulative sum exceeds ``fraction`` of the total."""
    optimize_for_size()
    cumulative, lanes = seeding.cumulative, get_lane_count(seeding.min_distances)
    target = fraction * cumulative[len(cumulative) - 1]
    panel, width = 0, len(cumulative)
    while width > 1:
        half = width // 2
        panel += half if cumulative[np.uintp(panel + half - 1)] <= target else 0
        width -= half
    total = cumulative[panel - 1] if panel else 0.0
    sample = 0
    for i in range(panel * lanes, (panel + 1) * lanes):
        mass = seeding.weights[np.uintp(i)] * seeding.min_distances[np.uintp(i)]
        sample = i if (mass > 0) & (total <= target) else sample
        total += mass
    return sample


@inline
def _set_trial(panels: Array, seeding: Seeding, trial: int, sample: int) -> None:
    optimize_for_size()
    seeding.trial_indices[trial] = sample
    lanes = get_lane_count(panels)
    panel, lane = np.uintp(sample // lanes), np.uintp(sample % lanes)
    for f in range(panels.shape[1]):
        seeding.trials[np.uintp(trial), np.uintp(f)] = panels[panel, np.uintp(f), lane]


@inline
def _update_distances(
    panels: Array, seeding: Seeding, selected_count: int, start: int, stop: int
) -> None:
    """Account for the newest center. The first center is drawn by weight alone."""
    total = seeding.cumulative[start - 1] if start else 0.0
    for panel in range(start, stop):
        first = panel * get_lane_count(panels)
        distances = zeros(panels, 1) + 1
        if selected_count > 1:
            distances = load(seeding.trial_distances, (seeding.cursor[_BEST_TRIAL], first))
        elif selected_count:
            center = broadcast_samples(seeding.trials, 0, 1)
            distances = compute_squared_distance(center, load_panel(panels, first))
        store(seeding.min_distances, first, distances)
        total += sum_lanes(distances * load(seeding.weights, first))
        seeding.cumulative[np.uintp(panel)] = total


@inline
def _accumulate_potentials(panels: Array, seeding: Seeding, start: int, stop: int) -> None:
    """Sum the squared error that would remain with each trial as a center."""
    for trial in range(0, TRIAL_COUNT, ROWS):
        sums = zeros(panels, ROWS)
        for panel in range(start, stop):
            first = panel * get_lane_count(panels)
            tile = compute_squared_distance(
                broadcast_samples(seeding.trials, trial, ROWS), load_panel(panels, first)
            )
            tile = minimum(tile, load(seeding.min_distances, first))
            store(seeding.trial_distances, (trial, first), tile)
            sums += tile * load(seeding.weights, first)
        total = astype(sums, np.float64)
        if start:
            total += load_like(seeding.potentials, (trial, 0), sums)
        store(seeding.potentials, (trial, 0), total)


@inline
def _find_best_trial(seeding: Seeding) -> int:
    optimize_for_size()
    best_trial, min_potential = 0, np.inf
    for trial in range(TRIAL_COUNT):
        potential = sum_lanes(load_like(seeding.potentials, (trial, 0), zeros(seeding.trials, 1)))
        if potential < min_potential:
            best_trial, min_potential = trial, potential
    return best_trial


@kernel
def advance_seeding(panels: Array, seeding: Seeding, seed: int, budget: int) -> bool:
    """Do about ``budget`` multiply-adds, and return whether all centers are selected.

    Once every distinct sample is selected, the remaining centers are sample 0.
    """
    optimize_for_size()
    cursor = seeding.cursor
    selected_count, is_evaluating = cursor[_SELECTED_COUNT], cursor[_IS_EVALUATING]
    start = cursor[_NEXT_PANEL]
    while budget > 0 and selected_count < len(seeding.selected):
        stop = min(start + _PANELS_PER_BLOCK, len(panels))
        if is_evaluating:
            _accumulate_potentials(panels, seeding, start, stop)
        else:
            _update_distances(panels, seeding, selected_count, start, stop)
        budget -= (stop - start) * get_lane_count(panels) * (panels.shape[1] + 4) * TRIAL_COUNT
        start = stop if stop < len(panels) else 0
        if start:
            continue
        if is_evaluating:
            cursor[_BEST_TRIAL] = _find_best_trial(seeding)
            seeding.selected[selected_count] = seeding.trial_indices[cursor[_BEST_TRIAL]]
        else:
            for trial in range(TRIAL_COUNT if selected_count else 1):
                fraction = draw_uniform(seed, selected_count * TRIAL_COUNT + trial)
                _set_trial(panels, seeding, trial, _find_sample(seeding, fraction))
            seeding.selected[selected_count] = seeding.trial_indices[0]
        if is_evaluating or not selected_count:
            selected_count += 1
            is_evaluating = 0
        else:
            is_evaluating = 1
    cursor[_SELECTED_COUNT] = selected_count
    cursor[_IS_EVALUATING] = is_evaluating
    cursor[_NEXT_PANEL] = start
    return bool(selected_count == len(seeding.selected))
