"""The result of a search over a clusterer's parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._results import Axis, ReportMixin, Table
from .._typing import Array


def format_parameters(params: Mapping[str, Any]) -> str:
    """The text of keyword arguments, such as ``eps=0.3, min_samples=5``."""
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in params.items()
    )


@dataclass(frozen=True, eq=False)
class ParameterSearch(ReportMixin):
    """The result of `search_parameters`. A candidate is one combination of parameters.

    Attributes
    ----------
    best_params : dict of str to object
        The candidate that the criterion chose.
    best_index : int
        Its index in ``params``, ``scores`` and ``labelings``.
    n_clusters : int
        The number of its clusters, without noise.
    labels : ndarray of shape (n_samples,)
        Its clusters, numbered from 0. Noise is -1.
    criterion : str
    params : tuple of dict
        Every candidate, in the order of scikit-learn's ``ParameterGrid``.
    scores : dict of str to ndarray of shape (n_candidates,)
        ``param_<name>`` for each parameter, ``n_found``, ``noise_fraction``, and each criterion
        that was computed; NaN where it is undefined. Scores include the penalty for noise.
    labelings : dict of int to ndarray of shape (n_samples,)
        The clusters of every candidate, by index.
    best : dict of str to int
        The index of the candidate that each criterion would choose.
    notes : tuple of str
        What was estimated, and any doubt about the choice.
    sample_names : ndarray of shape (n_samples,) or None
        The index of a pandas input.
    """

    __module__ = "fastclust.selection"  # The name under which it is pickled.
    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "labels": ("sample",),
        "labelings": ("sample",),
        "scores": (),
    }

    best_params: dict[str, Any]
    best_index: int
    n_clusters: int
    labels: NDArray[np.int32] = field(repr=False)
    criterion: str
    params: tuple[dict[str, Any], ...] = field(repr=False)
    scores: dict[str, Array] = field(repr=False)
    labelings: dict[int, NDArray[np.int32]] = field(repr=False)
    best: dict[str, int]
    notes: tuple[str, ...]
    sample_names: Array | None = field(default=None, repr=False)
    _index_names: tuple[Any, ...] = field(default=(), repr=False)

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        title = (
            f"{format_parameters(self.best_params)} by criterion={self.criterion!r}: "
            f"{self.n_clusters} clusters"
        )
        return title, self.scores, self.notes
