"""The valley score: how much of a partition's information lies on low-density boundaries."""

import math
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..cluster._labels import renumber_by_first_appearance
from ..kernels.scores.valleys import NEIGHBOR_COUNT, compute_valley_ratio, fill_cluster_distances

_MAX_RATIO = 1.5  # Bounds the penalty for a boundary with no valley.
_RESOLUTION_NEIGHBOR = 6
_MIN_RELATIVE_SPACING = 1e-6  # For clusters of identical rows.


class ValleyEvidence(NamedTuple):
    depth: float  # The mean of 1 - ratio over the boundaries, weighted by the entropy each adds.
    entropy: float  # Of the cluster sizes.

    @property
    def score(self) -> float:
        """Independent evidence adds up as a square root, so shallow valleys dilute deep ones.

        Below one bit the score is linear, so that splitting off a few outliers earns little.
        """
        return self.depth * self.entropy / math.sqrt(max(self.entropy, math.log(2)))


def _compute_pair_ratio(
    distances: Array, first_size: int, min_radius: float, z_score: float
) -> float:
    """``distances`` has a row per cluster, and the first cluster's members as its first columns."""
    margins = np.sort(distances[0] - distances[1])
    margins -= (margins[first_size - 1] + margins[first_size]) / 2
    spacing = max(
        distances[0, :first_size].mean(),
        distances[1, first_size:].mean(),
        _MIN_RELATIVE_SPACING * margins[-1],
    )
    left, right = -margins[first_size - 1 :: -1], margins[first_size:]
    return compute_valley_ratio(left, right, spacing, min_radius, z_score)


def _merge_boundaries(boundaries: list[tuple[float, int, int]], sizes: Array) -> ValleyEvidence:
    """Merge adjacent clusters, shallowest valley first, and weight each valley by its merge."""
    groups, fractions = np.arange(len(sizes)), (sizes / sizes.sum()).tolist()
    evidence = entropy = 0.0
    for ratio, first, second in sorted(boundaries, reverse=True):
        if groups[first] != groups[second]:
            p, q = fractions[groups[first]], fractions[groups[second]]
            information = p * math.log1p(q / p) + q * math.log1p(p / q)
            evidence += information * (1 - min(ratio, _MAX_RATIO))
            entropy += information
            fractions[groups[first]] = p + q
            groups[groups == groups[second]] = groups[first]
    return ValleyEvidence(evidence / entropy if entropy else 0.0, entropy)


class ValleyScorer:
    """Measures partitions of one set of rows, each distinct partition once.

    ``distances`` has an infinite diagonal. Clusters are adjacent if one of ``edges`` joins them.
    """

    def __init__(self, distances: Array, edges: Array) -> None:
        self.distances, self.edges = distances.astype(np.float32), edges
        # Any cut can wind between neighbors, so narrower gaps than this are no evidence. The
        # difference of two neighbors' distances, unlike either one, shrinks with the dimension.
        rank = min(_RESOLUTION_NEIGHBOR, len(distances) - 1) - 1
        self.resolutions = np.partition(distances, rank)[:, rank] - distances.min(axis=1)
        self._cache: dict[tuple[bytes, float], ValleyEvidence] = {}

    def select_rows(self, rows: Array) -> ValleyScorer:
        """Return the scorer of the ascending ``rows`` alone."""
        edges = self.edges[:, np.isin(self.edges, rows).all(axis=0)]
        return ValleyScorer(self.distances[np.ix_(rows, rows)], rows.searchsorted(edges))

    def compute_valley_evidence(self, labels: Array, z_score: float) -> ValleyEvidence:
        """``z_score`` is the allowance for chance valleys, in standard errors."""
        labels = renumber_by_first_appearance(labels)
        key = labels.tobytes(), z_score
        if key not in self._cache:
            boundaries = self._measure_boundaries(labels, z_score)
            self._cache[key] = _merge_boundaries(boundaries, np.bincount(labels))
        return self._cache[key]

    def _measure_boundaries(self, labels: Array, z_score: float) -> list[tuple[float, int, int]]:
        sizes = np.bincount(labels)
        nearest = np.full((len(sizes), NEIGHBOR_COUNT + 1, len(labels)), np.inf, np.float32)
        distances = np.empty((len(sizes), len(labels)))
        fill_cluster_distances(self.distances, labels, nearest, distances)
        members = np.split(labels.argsort(kind="stable"), sizes.cumsum()[:-1])
        resolutions = [self.resolutions[rows].mean() for rows in members]
        is_adjacent = np.zeros((len(sizes), len(sizes)), bool)
        is_adjacent[labels[self.edges[0]], labels[self.edges[1]]] = True
        boundaries = []
        for first, second in np.argwhere(np.triu(is_adjacent | is_adjacent.T, 1)).tolist():
            rows = np.concatenate([members[first], members[second]])
            pair_distances = distances[[first, second]][:, rows]
            min_radius = min(resolutions[first], resolutions[second])
            ratio = _compute_pair_ratio(pair_distances, sizes[first], min_radius, z_score)
            boundaries.append((ratio, first, second))
        return boundaries
