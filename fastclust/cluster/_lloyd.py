"""Lloyd's algorithm on several threads, with results that do not depend on their number."""

import inspect
import math
from collections.abc import Iterator

import numpy as np

from .._execution.steps import Steps, run_steps
from .._execution.threads import BLOCK_COST, THREAD_COST, get_thread_count
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.cluster import lloyd
from ..kernels.cluster.lloyd import CHUNK_SIZE, ClusterTotals, LloydOptions
from ..kernels.cluster.momentum import Momentum, extrapolate_centers
from ._kmeans_samples import AssignRange, DenseKMeansSamples, KMeansSamples
from ._margins import MIN_CENTER_VALUES, MIN_ROW_COUNT, MarginTracker

_MAX_PARTITIONS = 64
_MAX_SHORT_PARTITIONS = 16
_MAX_PARTITION_VALUES = 2**25  # In the sums of all partitions together.

# These run as Python: Ctrl-C in a kernel that returns arrays raises SystemError instead.
_new_lloyd_state = inspect.unwrap(lloyd.create_lloyd_state)
_new_cluster_totals = inspect.unwrap(lloyd.create_cluster_totals)


def _choose_partition_size(row_count: int, row_cost: float, sum_size: int) -> int:
    """Rows per partition. Each has its own sums, which must be cheap to store and to reduce."""
    cost = row_count * row_cost
    count = max(min(cost / THREAD_COST, _MAX_SHORT_PARTITIONS), cost / (8 * THREAD_COST))
    count = min(count, _MAX_PARTITIONS, cost / (16 * sum_size), _MAX_PARTITION_VALUES / sum_size)
    return ceil_div(row_count, CHUNK_SIZE << int(math.log2(max(count, 1)))) * CHUNK_SIZE


class LloydSolver:
    """Fits for every K in ``ks``, from ``centers``: their initial centers, concatenated.

    ``uses_expansion`` says that the dot product expansion is accurate from the first iteration.
    """

    def __init__(
        self,
        samples: KMeansSamples,
        ks: Array,
        centers: Array,
        options: LloydOptions,
        *,
        uses_momentum: bool,
        uses_expansion: bool = False,
    ) -> None:
        self.samples = samples
        self._options = options
        row_count, feature_count = samples.shape
        like = as_readonly_array(np.empty((0, feature_count), samples.dtype))
        self.state = lloyd.LloydState(
            *_new_lloyd_state(like, row_count, as_readonly_array(ks, np.intp))
        )
        self.state.means[:] = centers
        lloyd.start_iterations(self.state)
        self.state.center_norms[:, 0] = np.einsum(
            "ij,ij->i", self.state.centers, self.state.centers
        )
        self.state.counters[lloyd.USES_EXPANSION] = uses_expansion
        self._totals = self._create_totals()
        row_cost = samples.estimate_row_cost(len(centers))
        self._step_size = math.ceil(BLOCK_COST / row_cost / CHUNK_SIZE) * CHUNK_SIZE
        self._partition_size = _choose_partition_size(row_count, row_cost, centers.size)
        self._partitions = [self._totals]
        if (count := ceil_div(row_count, self._partition_size)) > 1:
            self._partitions = [self._create_totals() for _ in range(count)]
        self._thread_count = min(get_thread_count(samples.n_jobs), count)
        self._margins = None
        if (
            isinstance(samples, DenseKMeansSamples)
            and len(ks) == 1 < len(centers)
            and centers.size >= MIN_CENTER_VALUES
            and row_count >= MIN_ROW_COUNT
            and not samples.has_extreme_values
        ):
            self._margins = MarginTracker(samples, self.state)
        self._momentum = None
        if uses_momentum:
            means, ages = self.state.means, np.zeros(len(centers), np.intp)
            self._momentum = Momentum(means.copy(), means.copy(), ages, np.full(len(ks), -np.inf))

    @property
    def is_finished(self) -> bool:
        return not self.state.counters[lloyd.ACTIVE_FIT_COUNT]

    @property
    def has_converged(self) -> bool:
        """Whether the centers are final. Their labels need one more iteration."""
        return self.is_finished or bool(self.state.fits[:, lloyd.HAS_CONVERGED].all())

    @property
    def uses_expansion(self) -> bool:
        return bool(self.state.counters[lloyd.USES_EXPANSION])

    @property
    def iteration_count(self) -> int:
        return int(self.state.counters[lloyd.ITERATION])

    @property
    def inertias(self) -> Array:
        """By fit, at its latest assignment."""
        return self.state.statistics[:, lloyd.LAST_INERTIA]

    @property
    def labels(self) -> Array:
        return self.state.labels[:, : self.samples.shape[0]]

    def run_to_completion(self) -> Steps[None]:
        while not self.is_finished:
            yield from self.run_iteration()

    def run_to_plateau(self, rtol: float) -> Steps[None]:
        """Also stop a fit once an iteration lowers its inertia by less than ``rtol`` of it."""
        while not self.is_finished:
            previous = self.inertias.copy()
            yield from self.run_iteration()
            if self.iteration_count > 1:
                has_plateau = np.abs(previous - self.inertias) < rtol * previous
                self.state.fits[has_plateau, lloyd.HAS_CONVERGED] = 1

    def run_iteration(self) -> Steps[None]:
        state, options = self.state, self._options
        if self._margins and self.uses_expansion:
            yield from self._assign_samples(self._margins.make_assign_function())
            self._margins.fill_errors(self._totals)
        else:
            yield from self._assign_samples(self.samples.make_assign_function(state))
            self._invalidate_margins()
        if not self._totals.sizes[:, lloyd.COUNT].all():
            self._relocate_empty_clusters()
            self._invalidate_margins()
        lloyd.finish_iteration(state, self._totals, options, self.samples.norm_sum)
        if self._momentum and self.iteration_count < options.max_iter:
            extrapolate_centers(state, self._momentum, options.is_spherical)

    def retain_fits(self, fits: Array) -> None:
        """Stop every fit except these."""
        state, position, row = self.state, 0, 0
        for fit, _, centers in list(self._iterate_active_fits()):
            if fit in fits:
                stop = row + centers.stop - centers.start
                state.centers[row:stop] = state.centers[centers]
                state.center_norms[row:stop] = state.center_norms[centers]
                state.fits[position, lloyd.ACTIVE] = fit
                position, row = position + 1, stop
        state.counters[lloyd.ACTIVE_FIT_COUNT] = position
        state.counters[lloyd.ACTIVE_CENTER_COUNT] = row

    def _create_totals(self) -> ClusterTotals:
        return ClusterTotals(*_new_cluster_totals(self.state))

    def _invalidate_margins(self) -> None:
        if self._margins:
            self._margins.invalidate()

    def _iterate_active_fits(self) -> Iterator[tuple[int, slice, slice]]:
        """Each active fit's index, its rows in the totals, and its rows in the active centers."""
        fits, first = self.state.fits, 0
        for fit in fits[: self.state.counters[lloyd.ACTIVE_FIT_COUNT], lloyd.ACTIVE]:
            offset, count = fits[fit, lloyd.OFFSET], fits[fit, lloyd.CLUSTER_COUNT]
            yield fit, slice(offset, offset + count), slice(first, first + count)
            first += count

    def _assign_samples(self, assign_range: AssignRange) -> Steps[None]:
        if self.samples.has_extreme_values:  # Subtracting one from a sum would not restore it.
            for fit, clusters, _ in self._iterate_active_fits():
                self.state.labels[fit] = -1
                for partition in self._partitions:
                    partition.sums[clusters] = partition.sizes[clusters] = 0

        def assign_partition(index: int) -> Steps[None]:
            first = index * self._partition_size
            stop = min(first + self._partition_size, self.samples.shape[0])
            for start in range(first, stop, self._step_size):
                assign_range(self._partitions[index], start, min(start + self._step_size, stop))
                yield

        if self._thread_count > 1:
            run_steps(assign_partition, len(self._partitions), self._thread_count)
            yield
        else:
            for index in range(len(self._partitions)):
                yield from assign_partition(index)
        if len(self._partitions) > 1:
            self._reduce_partitions()

    def _reduce_partitions(self) -> None:
        # The sum of the maximum errors serves, as the update only compares it with zero.
        for total, first, *others in zip(self._totals[:3], *self._partitions, strict=False):
            total[:] = first
            for other in others:
                total += other
        for partition in self._partitions:
            partition.errors.fill(0)

    def _relocate_empty_clusters(self) -> None:
        """Move the samples farthest from their centers to the empty clusters, one to each."""
        samples, sizes = self.samples, self._totals.sizes
        for fit, clusters, centers in self._iterate_active_fits():
            empty_labels = np.flatnonzero(sizes[clusters, lloyd.COUNT] == 0)
            if not len(empty_labels):
                continue
            distances = samples.compute_min_distances(self.state.centers[centers])
            if samples.weights is not None:
                distances = np.where(samples.weights > 0, distances, 0)
            farthest = np.argpartition(distances, -len(empty_labels))[-len(empty_labels) :][::-1]
            for label, sample in zip(empty_labels, farthest, strict=True):
                if distances[sample] > 0:
                    self._move_sample(int(sample), fit, int(label))

    def _move_sample(self, sample: int, fit: int, label: int) -> None:
        """Make a sample the only member of an empty cluster."""
        samples, offset = self.samples, self.state.fits[fit, lloyd.OFFSET]
        weight = 1.0 if samples.weights is None else samples.weights[sample]
        values = samples.take_rows(np.array([sample]))[0].astype(np.float64) * weight
        source, target = offset + self.state.labels[fit, sample], offset + label
        self.state.labels[fit, sample] = label
        affected: list[ClusterTotals] = [self._totals]
        if len(self._partitions) > 1:
            affected.append(self._partitions[sample // self._partition_size])
        for totals in (*self._partitions, self._totals):  # Remove the rounding residue.
            totals.sums[target] = totals.sizes[target] = 0
        for totals in affected:
            totals.sums[source, : len(values)] -= values
            totals.sums[target, : len(values)] = values
            totals.sizes[source] -= 1, weight
            totals.sizes[target] = 1, weight
