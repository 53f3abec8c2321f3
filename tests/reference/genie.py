"""Genie from its definition, on the full distance matrix."""

from itertools import combinations

import numpy as np


def compute_genie_labels(D, max_gini, k):
    clusters = [[row] for row in range(len(D))]
    while len(clusters) > k:
        sizes = [len(cluster) for cluster in clusters]
        gini = sum(abs(a - b) for a, b in combinations(sizes, 2)) / ((len(sizes) - 1) * len(D))
        pairs = [
            (a, b)
            for a, b in combinations(clusters, 2)
            if gini <= max_gini or min(len(a), len(b)) == min(sizes)
        ]
        first, second = min(pairs, key=lambda pair: D[np.ix_(*pair)].min())
        clusters.remove(second)
        first.extend(second)
    labels = np.empty(len(D), int)
    for label, cluster in enumerate(clusters):
        labels[cluster] = label
    return labels
