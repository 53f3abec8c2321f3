"""Nesterov momentum for Lloyd's algorithm, with adaptive restarts.

Where clusters overlap, centers drift in one direction for many iterations. Assigning samples to
centers extrapolated along that direction reaches a fixed point of Lloyd's update in fewer.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compiler.code_size import optimize_for_size
from .._compiler.decorators import kernel
from .._typing import Array
from .lloyd import (
    ACTIVE,
    ACTIVE_FIT_COUNT,
    CLUSTER_COUNT,
    HAS_CONVERGED,
    LAST_INERTIA,
    LAST_SHIFT,
    OFFSET,
    LloydState,
)


class Momentum(NamedTuple):
    """Values from the previous iteration."""

    means: Array
    centers: Array  # Extrapolated, in the layout of ``means``.
    ages: Array  # By cluster: iterations since the last restart.
    inertias: Array  # By fit.


@kernel
def extrapolate_centers(state: LloydState, momentum: Momentum, is_spherical: bool) -> None:
    """Move the active centers past their means, along the means' latest displacement."""
    optimize_for_size()
    means, row = state.means, np.uintp(0)
    for position in range(state.counters[ACTIVE_FIT_COUNT]):
        fit = state.fits[position, ACTIVE]
        inertia = state.statistics[fit, LAST_INERTIA]
        is_descending = inertia < momentum.inertias[fit] and not state.fits[fit, HAS_CONVERGED]
        is_descending &= state.statistics[fit, LAST_SHIFT] < np.inf
        momentum.inertias[fit] = inertia
        for label in range(state.fits[fit, CLUSTER_COUNT]):
            cluster, alignment = np.uintp(state.fits[fit, OFFSET] + label), 0.0
            for f in range(means.shape[1]):
                displacement = means[cluster, f] - momentum.means[cluster, f]
                alignment += displacement * (means[cluster, f] - momentum.centers[cluster, f])
            age = momentum.ages[cluster] + 1 if is_descending and alignment > 0 else 0
            momentum.ages[cluster] = age
            factor, squared_norm = age / (age + 2), 0.0
            for f in range(means.shape[1]):
                mean = means[cluster, f]
                center = mean + factor * (mean - momentum.means[cluster, f])
                momentum.means[cluster, f] = mean
                momentum.centers[cluster, f] = center
                squared_norm += center * center
            scale = 1 / math.sqrt(squared_norm) if is_spherical and age else 1.0
            for f in range(means.shape[1]):
                state.centers[row, f] = momentum.centers[cluster, f] * scale
            state.center_norms[row, 0] = squared_norm * scale**2
            row += np.uintp(1)
