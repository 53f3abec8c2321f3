"""k-medoids on a distance matrix."""

from typing import Any

from .._execution.steps import STEP_BUDGET, Steps
from .._typing import Array
from ..kernels.cluster.pam import advance_pam, create_medoids, create_pam_state
from ..kernels.consensus.resamples import fit_pam_resamples
from ._base import BatchKernel, PreparedData
from ._distance_clusterer import DistanceClusterer


def run_pam(
    D: Array, rows: Array, ks: Array, n_init: int, seed: int, labels: Array
) -> Steps[Array]:
    """The ``fit_pam`` kernel, in interruptible steps."""
    state = create_pam_state(D, create_medoids(D, len(rows), int(ks.max())), len(ks))
    while not advance_pam(D, rows, ks, state, n_init, seed, labels, STEP_BUDGET):
        yield
    return state.losses


class KMedoidsClusterer(DistanceClusterer):
    has_medoids = True

    def fit_matrix(self, D: Array, rows: Array, ks: Array, seed: int, labels: Array) -> Steps[Any]:
        return run_pam(D, rows, ks, self.n_init, seed, labels)

    def count_passes(self, ks: tuple[int, ...]) -> float:
        return 1 + len(ks) * self.n_init / 3

    def get_batch_kernel(self, data: PreparedData) -> BatchKernel | None:
        return BatchKernel(fit_pam_resamples, self.n_init) if data.is_distances else None
