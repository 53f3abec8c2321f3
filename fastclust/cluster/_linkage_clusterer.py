"""Linkage on a read-only, finite, symmetric distance matrix."""

from dataclasses import dataclass
from typing import Any

from .._distances.metric_specs import is_plain_euclidean
from .._execution.steps import STEP_BUDGET, Steps
from .._typing import Array
from ..kernels.cluster.linkage import METHODS, Tree, build_tree, cut_tree
from ..kernels.consensus.resamples import fit_linkage_resamples
from ..kernels.distances.rows import MatrixRows
from ._base import BatchKernel, PreparedData
from ._distance_clusterer import DistanceClusterer


def run_linkage(D: Array, rows: Array, method: int, ks: Array, labels: Array) -> Steps[Tree]:
    """The ``compute_linkage_labels`` kernel, in interruptible steps."""
    rows_per_step = STEP_BUDGET // (8 * len(rows)) + 1
    tree = yield from build_tree(MatrixRows(D, rows), len(rows), method, rows_per_step)
    cut_tree(tree.pairs, tree.heights, ks, labels)
    return tree


@dataclass(frozen=True)
class LinkageClusterer(DistanceClusterer):
    method: str = "average"

    def fit_matrix(self, D: Array, rows: Array, ks: Array, seed: int, labels: Array) -> Steps[Any]:
        return run_linkage(D, rows, METHODS[self.method], ks, labels)

    def get_batch_kernel(self, data: PreparedData) -> BatchKernel | None:
        kernel = BatchKernel(fit_linkage_resamples, METHODS[self.method])
        return kernel if data.is_distances else None


@dataclass(frozen=True)
class WardClusterer(LinkageClusterer):
    """Under any metric, this is the "ward.D2" method of R's ``hclust``."""

    method: str = "ward"

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_centroids", is_plain_euclidean(self.metric))
