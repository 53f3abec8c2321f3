"""The result of choosing K by scores."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from .._results import Axis, ReportMixin, Table
from .._typing import Array
from ..cluster._model import ClusterModel
from ..cluster._model_source import ModelSource, get_model


@dataclass(frozen=True, eq=False)
class Selection(ReportMixin):
    """The result of `select_k`.

    Attributes
    ----------
    n_clusters : int
        The K that the criterion chose.
    labels : ndarray of shape (n_samples,)
        The clusters at that K.
    criterion : str
    scores : dict of str to ndarray of shape (n_ks,)
        ``k``, ``n_found``, ``inertia``, ``silhouette``, ``calinski_harabasz`` and
        ``davies_bouldin``; NaN where a score is undefined. An estimated silhouette adds its
        95% interval as ``silhouette_low`` and ``silhouette_high``, and the gap statistic
        adds ``gap`` and ``gap_error``. ``criterion="elbow"`` adds ``elbow``,
        ``criterion="dbcv"`` adds ``dbcv``, and ``clusterer="auto"`` adds ``valley``.
    labelings : dict of int to ndarray of shape (n_samples,)
        The clusters at every K, and at ``n_clusters``.
    best : dict of str to int
        The K that each criterion would choose.
    runners_up : dict of str to tuple of int
        Each criterion's other local optima, best first.
    notes : tuple of str
        What was estimated, and any doubt about the choice.
    family : {"centroid", "mixture", "density"} or None
        With ``clusterer="auto"``, the kind of partition that won; ``notes[0]`` says why.
    confidence : float or None
        With ``clusterer="auto"``, the support for the choice, from 0 to 1. Under 0.6 is weak.
    sample_names : ndarray of shape (n_samples,) or None
        The index of X, if it is a pandas frame.
    """

    __module__ = "fastclust.selection"  # The name under which it is pickled.

    n_clusters: int
    labels: NDArray[np.int32] = field(repr=False)
    criterion: str
    scores: dict[str, Array] = field(repr=False)
    labelings: dict[int, NDArray[np.int32]] = field(repr=False)
    best: dict[str, int]
    runners_up: dict[str, tuple[int, ...]]
    notes: tuple[str, ...]
    # The class attributes are the values for results pickled without these fields.
    family: Literal["centroid", "mixture", "density"] | None = None
    confidence: float | None = None
    _model_source: ModelSource | None = field(default=None, repr=False, kw_only=True)
    sample_names: Array | None = field(default=None, repr=False, kw_only=True)
    _index_names: tuple[Any, ...] = field(default=(), repr=False, kw_only=True)

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "scores": (),
        "labels": ("sample",),
        "labelings": ("sample",),
    }

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        title = f"K={self.n_clusters} by {self.criterion}, for {len(self.labels):,} rows"
        return title, self.scores, self.notes

    def get_model(self, k: int | None = None) -> ClusterModel:
        """Return a predictor of one partition that holds none of the other results.

        Parameters
        ----------
        k : int, optional
            A key of ``labelings``. The default is the selected K.

        Returns
        -------
        ClusterModel
            With ``predict`` and ``transform``, which apply a pipeline's preprocessing. It holds
            centers or a mixture if the clusterer has them, and otherwise the training rows.
        """
        if self._model_source is None:
            raise ValueError(
                "get_model requires centers or training rows, which this Selection was saved "
                "without. Call select_k again."
            )
        return get_model(self._model_source, self.labelings, k)
