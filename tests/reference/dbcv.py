"""DBCV from its definition, with full distance matrices and sums of logarithms."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp


def compute_core_distances(distances, feature_count):
    core_distances = np.zeros(len(distances))
    for index, row in enumerate(distances):
        if row.any():
            log_sum = logsumexp(-feature_count * np.log(np.sort(row[row > 0])))
            core_distances[index] = np.exp((np.log(len(row) - 1) - log_sum) / feature_count)
    return core_distances


def build_prim_edges(weights):
    members, edges = [0], []
    while len(members) < len(weights):
        others = np.setdiff1d(np.arange(len(weights)), members)
        block = weights[np.ix_(others, members)]
        target, source = np.unravel_index(block.argmin(), block.shape)
        edges.append((members[source], others[target]))
        members.append(others[target])
    return np.array(edges)


def compute_validities(X, labels):
    """Return the validity of each label, except -1 and singletons."""
    distances = cdist(X, X, "sqeuclidean")
    internal_rows, sparseness = {}, {}
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if label == -1 or len(rows) == 1:
            continue
        cores = compute_core_distances(cdist(X[rows], X[rows], "sqeuclidean"), X.shape[1])
        distances[rows] = np.maximum(distances[rows], cores[:, None])
        distances[:, rows] = np.maximum(distances[:, rows], cores)
        edges = rows[build_prim_edges(distances[np.ix_(rows, rows)])]
        internal = [row for row in rows if (edges == row).sum() > 1] or list(rows)
        internal_edges = [edge for edge in edges if np.isin(edge, internal).all()] or edges
        internal_rows[label] = internal
        sparseness[label] = max(distances[i, j] for i, j in internal_edges)
    validities = {}
    for label, rows in internal_rows.items():
        others = [row for other in internal_rows if other != label for row in internal_rows[other]]
        separation = distances[np.ix_(rows, others)].min()
        larger = max(separation, sparseness[label])
        validities[label] = (separation - sparseness[label]) / larger if larger else 0.0
    return validities


def compute_dbcv(X, labels):
    validities = compute_validities(X, labels)
    return np.mean([validities.get(label, 0.0) for label in labels])
