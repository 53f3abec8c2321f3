"""Choosing K from the table of scores."""

import math
from typing import Literal, get_args

import numpy as np

from .._typing import Array

type Criterion = Literal["stability", "pac", "sharpness", "delta_area", "z"]

CRITERIA: tuple[Criterion, ...] = get_args(Criterion.__value__)
MIN_CLUSTER_SIZE = 3  # One or two outlying rows are a perfectly stable cluster.
PAC_TOLERANCE = 0.002
MIN_DELTA_AREA = 0.05
_ROUNDING_TOLERANCE = 1e-8


def get_stability_tolerance(n_samples: int) -> float:
    """Resampling moves a boundary by about 1/√n, so smaller differences in stability tie."""
    return 0.2 / math.sqrt(n_samples)


def _find_candidates(scores: dict[str, Array]) -> Array:
    """The K above 1 with K large enough clusters. A condition that no K meets is skipped."""
    is_candidate = np.ones(len(scores["k"]), bool)
    for condition in (
        scores["k"] > 1,
        scores["n_found"] == scores["k"],
        np.diff(scores["n_found"], prepend=0) > 0,
        scores["smallest_cluster"] >= MIN_CLUSTER_SIZE,
    ):
        if (is_candidate & condition).any():
            is_candidate &= condition
    return is_candidate


def _find_major_candidates(scores: dict[str, Array]) -> Array:
    """The K that add a cluster of MIN_CLUSTER_SIZE rows, and do not only isolate outliers."""
    adds_cluster = scores["n_major"] > np.maximum.accumulate(np.append(1, scores["n_major"][:-1]))
    return adds_cluster if adds_cluster.any() else _find_candidates(scores)


def _select_last_near_max(values: Array, is_candidate: Array, tolerance: float) -> int:
    values = np.nan_to_num(values, nan=-np.inf)
    return int(
        np.flatnonzero(is_candidate & (values >= values[is_candidate].max() - tolerance))[-1]
    )


def _select_by_stability(
    scores: dict[str, Array], is_candidate: Array, tolerance: float, is_compact: Array | None
) -> int:
    """The finest K that is as stable as any, unless a finer one separates the rows better.

    Unions of true clusters are stable too, so stability errs on the coarse side. A finer K
    wins if it gains more in silhouette than it loses in stability.
    """
    stable_index = _select_last_near_max(scores["stability"], is_candidate, tolerance)
    if is_compact is not None and not is_compact[stable_index]:
        return stable_index  # The silhouette would favor cutting rings into arcs.
    products = np.nan_to_num(scores["stability"] * np.maximum(scores["silhouette"], 0))
    products[~is_candidate] = 0
    finer_index = stable_index + int(products[stable_index:].argmax())
    return (
        finer_index
        if products[finer_index] > products[stable_index] * (1 + tolerance)
        else stable_index
    )


def select_k_index(
    scores: dict[str, Array], criterion: str, n_samples: int, is_compact: Array | None = None
) -> int:
    """The row of ``scores`` that the criterion selects."""
    if criterion == "stability":
        return _select_by_stability(
            scores, _find_major_candidates(scores), get_stability_tolerance(n_samples), is_compact
        )
    is_candidate = _find_candidates(scores)
    if criterion == "pac":
        return _select_last_near_max(-scores["pac"], is_candidate, PAC_TOLERANCE)
    if criterion == "delta_area":
        return _select_last_near_max(
            np.minimum(scores["delta_area"], MIN_DELTA_AREA), is_candidate, 0
        )
    # Every K with perfect consensus has the same z, but for rounding.
    return _select_last_near_max(scores[criterion], is_candidate, _ROUNDING_TOLERANCE)


def find_alternatives(scores: dict[str, Array], selected_index: int, n_samples: int) -> Array:
    """The other K that are more stable than the selected one, or nearly as stable."""
    threshold = scores["stability"][selected_index] - 2 * get_stability_tolerance(n_samples)
    is_alternative = _find_major_candidates(scores) & (scores["stability"] >= threshold)
    is_alternative[selected_index] = False
    return np.asarray(scores["k"][is_alternative])
