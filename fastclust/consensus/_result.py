"""The result of consensus clustering at one K."""

from functools import cached_property
from inspect import signature
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._execution.threads import run_ranges
from .._results import Axis, ReportMixin, Table
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels.consensus.cooccurrence import fill_consensus
from ._bits import compute_consensus_matrix, estimate_pair_cost, pack_bit_panels
from ._dendrogram import Dendrogram, compute_dendrogram

MAX_COMPARED_MEMBERS = 256


class ConsensusResult(ReportMixin):
    """The consensus at one K. Item and cluster consensus are computed when first read.

    Attributes
    ----------
    k : int
    labels : ndarray of shape (n_samples,)
        Final clusters, numbered by first appearance. -1 marks rows that were mostly noise.
    cdf : ndarray of shape (101,)
        The fraction of pairs with a consensus of at most 0, 0.01, ..., 1.
    cluster_stability : ndarray of shape (k,)
        Each cluster's mean Jaccard index with its best match in each resample.
    sample_names : ndarray of shape (n_samples,) or None
        The index of the fitted data frame.
    estimated : tuple of str
        The attributes and scores that come from a sample because the data is large.

    Examples
    --------
    >>> from fastclust import ConsensusClustering
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> result = ConsensusClustering(2, random_state=0).fit(X).results_[2]
    >>> result.cluster_consensus
    array([1., 1.])
    >>> result.matrix([0, 5])
    array([[1., 0.],
           [0., 1.]])
    """

    k: int
    labels: NDArray[np.intp]
    cdf: NDArray[np.float64]
    cluster_stability: NDArray[np.float64]
    sample_names: Array | None
    estimated: tuple[str, ...]

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "labels": ("sample",),
        "item_consensus": ("sample", "cluster"),
        "item_consensus_error": ("sample", "cluster"),
        "sizes": ("cluster",),
        "cluster_stability": ("cluster",),
        "cluster_consensus": ("cluster",),
        "cluster_consensus_error": ("cluster",),
    }

    def __init__(
        self,
        k: int,
        labels: Array,
        cdf: Array,
        cluster_stability: Array,
        bits: Array,
        seed: int,
        estimated: tuple[str, ...],
        sample_names: Array | None,
        index_names: tuple[Any, ...] = (),
    ) -> None:
        self.k = k
        self.labels = labels
        self.cdf = cdf
        self.sample_names = sample_names
        self.cluster_stability = cluster_stability
        self.estimated = estimated
        self._bits = bits
        self._seed = seed
        self._index_names = index_names

    def __getstate__(self) -> dict[str, Any]:
        """The arguments that reconstruct this result."""
        names = signature(ConsensusResult).parameters
        return {name: getattr(self, name if hasattr(self, name) else f"_{name}") for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ConsensusResult.__init__(self, **state)

    def __repr__(self) -> str:
        return f"ConsensusResult(k={self.k}, sizes={self.sizes.tolist()})"

    def _get_axis_names(self, axis: Axis) -> tuple[Array | None, tuple[Any, ...]]:
        if axis == "cluster":
            return np.arange(len(self.sizes)), (axis,)
        return super()._get_axis_names(axis)

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        """Omits the consensus within clusters, which takes a pass over all rows."""
        sizes, notes = self.sizes, []
        table = {
            "cluster": np.arange(len(sizes)),
            "size": sizes,
            "stability": self.cluster_stability,
        }
        if noise_count := len(self.labels) - sizes.sum():
            notes.append(f"Noise: {noise_count:,} rows.")
        if self.estimated:
            notes.append(f"Estimated from a sample: {', '.join(self.estimated)}.")
        return f"Consensus at K={self.k}, for {len(self.labels):,} rows", table, tuple(notes)

    @property
    def sizes(self) -> NDArray[np.intp]:
        """The number of rows in each final cluster."""
        return np.bincount(self.labels + 1)[1:]

    def matrix(
        self, rows: ArrayLike | slice | None = None, *, n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """The consensus matrix, always exact.

        Parameters
        ----------
        rows : array-like of int or bool, or slice, optional
            The rows and columns to return, in order. All by default.
        n_jobs : int, optional
            Threads to use.

        Returns
        -------
        ndarray of shape (n_rows, n_rows)
        """
        if rows is None:
            return compute_consensus_matrix(self._bits, n_jobs)
        indices = np.arange(len(self.labels))[rows]  # type: ignore[index]
        if indices.ndim != 1:
            raise ValueError(f"rows must be one-dimensional. Got shape {indices.shape}.")
        matrix = compute_consensus_matrix(self._bits[indices], n_jobs)
        if len(np.unique(indices)) < len(indices):
            matrix[indices[:, None] == indices] = 1
        return matrix

    @cached_property
    def _dendrogram(self) -> Dendrogram:
        return compute_dendrogram(self._bits, self.labels, self._seed)

    @property
    def linkage_matrix(self) -> NDArray[np.float64]:
        """Average linkage on 1 - consensus, in SciPy's format. Leaf i is ``linkage_rows[i]``."""
        return self._dendrogram.linkage_matrix

    @property
    def linkage_rows(self) -> NDArray[np.intp]:
        """The rows in `linkage_matrix`: all but noise, or beyond 4,096 a stratified sample."""
        return self._dendrogram.rows

    @cached_property
    def _compared_members(self) -> list[Array]:
        """The members that represent each cluster: all of them unless the data is large."""
        groups = [np.flatnonzero(self.labels == c) for c in range(len(self.sizes))]
        if "item_consensus" not in self.estimated:
            return groups
        rng = np.random.default_rng(self._seed)
        return [
            rng.choice(group, min(len(group), MAX_COMPARED_MEMBERS), replace=False)
            for group in groups
        ]

    @cached_property
    def _item_moments(self) -> Array:
        """The mean consensus with each cluster's other members, and its standard error."""
        n, sizes = len(self.labels), self.sizes
        if not len(sizes):
            return np.empty((2, n, 0))
        members = np.concatenate(self._compared_members)
        counts = np.array([len(group) for group in self._compared_members])
        bits = as_readonly_array(self._bits)
        panels = pack_bit_panels(self._bits[members])
        edges = counts.cumsum()
        moments = np.empty((2, n, len(sizes)))

        def compute_block(start: int, stop: int) -> None:
            values = np.empty((stop - start, len(members)))
            fill_consensus(bits[start:stop], panels, values, 0, len(values))
            columns = np.flatnonzero((members >= start) & (members < stop))
            values[members[columns] - start, columns] = 0
            is_member = self.labels[start:stop, None] == np.arange(len(sizes))
            compared_counts = np.tile(counts, (len(values), 1))
            compared_counts[members[columns] - start] -= is_member[members[columns] - start]
            with np.errstate(invalid="ignore", divide="ignore"):
                mean = np.add.reduceat(values, edges - counts, axis=1) / compared_counts
                square = np.add.reduceat(np.square(values, out=values), edges - counts, axis=1)
                variance = np.maximum(square / compared_counts - mean**2, 0) / np.maximum(
                    compared_counts - 1, 1
                )
                omitted_fraction = 1 - compared_counts / (sizes - is_member)
                moments[:, start:stop] = (
                    mean,
                    np.where(omitted_fraction > 0, np.sqrt(variance * omitted_fraction), 0),
                )

        # The cost is overstated so that a block of values stays in the cache.
        run_ranges(
            compute_block,
            n,
            40 * len(members) * estimate_pair_cost(bits),
            None,
            description="Consensus",
        )
        return moments

    @property
    def item_consensus(self) -> NDArray[np.float64]:
        """Each row's mean consensus with each cluster's other members, shape (n_samples, k)."""
        return np.asarray(self._item_moments[0])

    @property
    def item_consensus_error(self) -> NDArray[np.float64]:
        """The standard error of `item_consensus` from sampling members; 0 where exact."""
        return np.asarray(self._item_moments[1])

    def _get_within_consensus(self) -> list[Array]:
        return [column[self.labels == c] for c, column in enumerate(self.item_consensus.T)]

    @property
    def cluster_consensus(self) -> NDArray[np.float64]:
        """The mean consensus within each cluster, shape (k,). NaN for a cluster of one."""
        return np.array([values.mean() for values in self._get_within_consensus()])

    @property
    def cluster_consensus_error(self) -> NDArray[np.float64]:
        """The standard error of `cluster_consensus` from sampling members; 0 where exact."""
        counts = np.array([len(group) for group in self._compared_members])
        deviations = np.array([values.std() for values in self._get_within_consensus()])
        return np.where(counts < self.sizes, deviations * np.sqrt(1 / counts - 1 / self.sizes), 0)
