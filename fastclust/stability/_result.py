"""The result of assessing given labels."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._results import Axis, ReportMixin, Table
from .._typing import Array


@dataclass(frozen=True, eq=False)
class Stability(ReportMixin):
    """The result of `assess_stability`.

    Attributes
    ----------
    clusters : ndarray of shape (n_clusters,)
        The sorted labels, without noise.
    cluster_stability : ndarray of shape (n_clusters,)
        The mean Jaccard index with the best match in each resample, among the rows drawn.
        NaN for a cluster of which no row was ever drawn.
    sample_confidence : ndarray of shape (n_samples,)
        The fraction of a row's resamples in which it is in its cluster's best match, or, for a
        noise row, is noise again. NaN for a row that was never drawn.
    jaccard : ndarray of shape (n_clusters, n_resamples)
        The index in each resample. NaN if it has no row of the cluster.
    summary : dict of str to ndarray of shape (n_clusters,)
        ``cluster``, ``size``, ``stability``, and the fractions of resamples in which the
        cluster is ``dissolved`` (an index of at most 0.5) and ``recovered`` (above 0.75).
    notes : tuple of str
        Any doubt about the labels.
    sample_names : ndarray of shape (n_samples,) or None
        The index of a pandas input.
    """

    __module__ = "fastclust.stability"  # The name under which it is pickled.
    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "cluster_stability": ("cluster",),
        "sample_confidence": ("sample",),
        "summary": (),
    }

    clusters: Array
    cluster_stability: NDArray[np.float64]
    sample_confidence: NDArray[np.float64] = field(repr=False)
    jaccard: NDArray[np.float64] = field(repr=False)
    summary: dict[str, Array] = field(repr=False)
    notes: tuple[str, ...]
    sample_names: Array | None = field(default=None, repr=False)
    _index_names: tuple[Any, ...] = field(default=(), repr=False)

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        cluster_count, resample_count = self.jaccard.shape
        title = f"Stability of {cluster_count:,} clusters in {resample_count:,} resamples"
        return title, self.summary, self.notes
