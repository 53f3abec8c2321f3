"""The tree behind the final clusters, in SciPy's format."""

from typing import NamedTuple

import numpy as np

from .._execution.steps import finish_steps
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..cluster._linkage_clusterer import run_linkage
from ..cluster._subsample import draw_stratified_subsample
from ..kernels.cluster.linkage import METHODS
from ..kernels.cluster.spanning_tree import mst_to_linkage_tree
from ._bits import count_sampled_and_clustered
from ._final_labels import MAX_LINKAGE_ROWS, MIN_LANDMARKS
from ._pairs import allocate_distances, compute_exact_histogram

_ROWS_PER_CLUSTER = 20


class Dendrogram(NamedTuple):
    linkage_matrix: Array
    rows: Array  # The index in X of each leaf.


def compute_dendrogram(bits: Array, labels: Array, seed: int) -> Dendrogram:
    """Average linkage on 1 - M, for the rows that most resamples clustered, or a sample of them."""
    sampled_counts, clustered_counts = count_sampled_and_clustered(bits)
    rows = np.flatnonzero((2 * clustered_counts > sampled_counts) & (labels >= 0))
    if len(rows) > MAX_LINKAGE_ROWS:
        rows = rows[
            draw_stratified_subsample([labels[rows]], MIN_LANDMARKS, seed, _ROWS_PER_CLUSTER)[0]
        ]
    if len(rows) < 2:
        return Dendrogram(np.empty((0, 4)), rows)
    distances = allocate_distances(len(rows))
    compute_exact_histogram(bits[rows], None, distances)
    steps = run_linkage(
        as_readonly_array(distances),
        as_readonly_array(np.arange(len(rows))),
        METHODS["average"],
        as_readonly_array([1], np.intp),
        np.empty((1, len(rows)), np.int32),
    )
    tree = finish_steps(steps)
    matrix = mst_to_linkage_tree(tree.pairs[:, 0], tree.pairs[:, 1], tree.heights)
    matrix[:, :2].sort(axis=1)
    return Dendrogram(matrix, rows)
