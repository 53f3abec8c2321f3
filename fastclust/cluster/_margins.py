"""The driver of the assignment step that skips settled samples."""

import numpy as np

from .._typing import Array
from ..kernels.cluster.bounds import assign_samples_with_bounds
from ..kernels.cluster.lloyd import INERTIA, MAX_ERROR, WEIGHT, ClusterTotals, LloydState
from ._kmeans_samples import AssignRange, DenseKMeansSamples

# With fewer, assigning a sample costs little more than checking its margin.
MIN_CENTER_VALUES = 256
MIN_ROW_COUNT = 2048


class MarginTracker:
    """Each sample's margin between its two nearest centers, for a state with one fit."""

    def __init__(self, samples: DenseKMeansSamples, state: LloydState) -> None:
        self._samples = samples
        self._state = state
        self._margins = np.zeros(samples.shape[0], samples.dtype)
        self._previous_centers: Array = state.centers.copy()

    def invalidate(self) -> None:
        self._margins.fill(0)

    def make_assign_function(self) -> AssignRange:
        samples, state = self._samples.packed, self._state
        differences = state.centers - self._previous_centers
        self._previous_centers = state.centers.copy()
        displacements = np.sqrt(np.einsum("ij,ij->i", differences, differences))
        second_index, max_index = np.argpartition(displacements, -2)[-2:]
        decrements = displacements + displacements[max_index]
        decrements[max_index] = decrements[second_index]
        return lambda totals, start, stop: assign_samples_with_bounds(
            samples, state, totals, self._margins, decrements, start, stop
        )

    def fill_errors(self, totals: ClusterTotals) -> None:
        """Derive the inertia from the sums, which is accurate where the expansion is."""
        centers = self._state.centers.astype(np.float64)
        terms = centers * totals.sizes[:, WEIGHT, None] - 2 * totals.sums[:, : centers.shape[1]]
        inertia = self._samples.norm_sum + np.einsum("ij,ij->", centers, terms)
        totals.errors[0, INERTIA] = totals.errors[0, MAX_ERROR] = max(inertia, 0)
