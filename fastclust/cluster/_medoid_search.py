"""k-medoids on distances that are computed by block, in memory linear in the rows."""

from typing import NamedTuple

import numpy as np

from .._distances import PairwiseDistances
from .._distances.base import ALL_ROWS
from .._execution.steps import finish_steps
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.cluster.pam import Medoids, add_medoid, apply_swaps, create_medoids, draw_medoid
from ..kernels.simd.tile import ROW_BYTES
from ._subsample import draw_covering_subsample

# Beyond this, only some rows are candidates. The loss is still that of all rows.
MAX_EXHAUSTIVE_SEARCH_ROWS = 16_384
CANDIDATE_COUNT = 1024
_CANDIDATES_PER_CLUSTER = 16
_PROBES_PER_CLUSTER = 256
_MAX_LANES = ROW_BYTES // 4
_BLOCK_VALUES = 2**17  # A block of candidates stays in the L2 cache.
_MAX_BLOCK_PANELS = 16
_MIN_PARALLEL_NANOSECONDS = 2_000_000


class MedoidFit(NamedTuple):
    indices: Array
    labels: Array
    loss: float  # In the units of the computed distances.
    pass_count: int


class MedoidSearch(NamedTuple):
    distances: PairwiseDistances
    n_jobs: int | None

    def compute_columns(self, columns: Array) -> Array:
        """The distances from all rows to ``columns``."""
        compute_block = self.distances.make_block_function(columns)
        row_count = self.distances.shape[0]
        if row_count * len(columns) * self.distances.pair_cost < _MIN_PARALLEL_NANOSECONDS:
            block = compute_block(ALL_ROWS)
        else:
            parts = self.distances.run_row_blocks(
                lambda start, stop: compute_block(slice(start, stop)),
                row_count,
                len(columns),
                self.n_jobs,
                "Distances",
            )
            block = np.concatenate(parts)
        if not np.isfinite(block.max()):
            raise ValueError("Some distances between the rows of X are NaN or infinite.")
        return as_readonly_array(block)

    def draw_candidates(self, k: int, seed: int) -> Array:
        """All rows, or a subsample that includes every distant group."""
        row_count, size = self.distances.shape[0], max(CANDIDATE_COUNT, 8 * k)
        if row_count <= max(MAX_EXHAUSTIVE_SEARCH_ROWS, size):
            return np.arange(row_count)

        def compute_block(rows: Array, columns: Array) -> Array:
            return self.distances.make_block_function(columns)(rows)

        steps = draw_covering_subsample(compute_block, row_count, size, seed)
        return finish_steps(steps)[0]

    def fit(self, k: int, candidates: Array, seed: int) -> MedoidFit:
        rng = np.random.default_rng(seed)
        medoids = self._initialize(k, seed)
        pass_count = self._swap_until_converged(medoids, rng.permutation(candidates))
        if len(candidates) < self.distances.shape[0]:
            candidates = self._find_central_rows(medoids, rng)
            pass_count += self._swap_until_converged(medoids, candidates)
        loss = float(medoids.nearest_distances[:, 0].sum(dtype=np.float64))
        return MedoidFit(medoids.indices, medoids.distances.argmin(axis=0), loss, pass_count)

    def _initialize(self, k: int, seed: int) -> Medoids:
        like = as_readonly_array(self.distances.make_block_function(slice(1))(slice(1)))
        medoids = create_medoids(like, self.distances.shape[0], k)
        for label in range(k):
            index = draw_medoid(medoids, label, seed)
            add_medoid(medoids, label, index, self.compute_columns(np.array([index])), 0)
        return medoids

    def _swap_until_converged(self, medoids: Medoids, candidates: Array) -> int:
        """Return the number of passes over ``candidates``."""
        panel_count = _BLOCK_VALUES // (_MAX_LANES * self.distances.shape[0])
        width = _MAX_LANES * min(max(panel_count, 1), _MAX_BLOCK_PANELS)
        candidates = np.pad(candidates, (0, -len(candidates) % _MAX_LANES), "edge")
        block_count = ceil_div(len(candidates), width)
        step_count = idle_count = 0
        while idle_count < block_count:
            start = step_count % block_count * width
            columns = as_readonly_array(candidates[start : start + width], np.intp)
            has_swapped = apply_swaps(medoids, self.compute_columns(columns), columns)
            idle_count = 0 if has_swapped else idle_count + 1
            step_count += 1
        return ceil_div(step_count, block_count)

    def _find_central_rows(self, medoids: Medoids, rng: np.random.Generator) -> Array:
        """Each cluster's members with the least mean distance to a sample of it."""
        labels, central_rows = medoids.nearest_labels[:, 0], []
        step = _BLOCK_VALUES // _PROBES_PER_CLUSTER
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            probes = rng.choice(members, min(len(members), _PROBES_PER_CLUSTER), replace=False)
            compute_block = self.distances.make_block_function(probes)
            blocks = (compute_block(members[i : i + step]) for i in range(0, len(members), step))
            means = np.concatenate([block.mean(axis=1, dtype=np.float64) for block in blocks])
            central_rows.append(members[means.argsort(kind="stable")[:_CANDIDATES_PER_CLUSTER]])
        return np.concatenate(central_rows)
