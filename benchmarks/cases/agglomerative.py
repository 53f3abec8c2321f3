"""Whole dendrograms from features, beside fastcluster."""

from sklearn.datasets import make_blobs

import fastclust
from benchmarks.case import OURS, Case


def create_setup(linkage, sample_count, feature_count, metric="euclidean"):
    def setup():
        import fastcluster

        X = make_blobs(sample_count, feature_count, centers=10, cluster_std=6, random_state=42)[0]
        model = fastclust.AgglomerativeClustering(10, linkage=linkage, metric=metric)
        # Its O(n) memory function is also its faster one, where it applies.
        is_linear = linkage in ("ward", "single") and feature_count < 100
        peer = fastcluster.linkage_vector if is_linear else fastcluster.linkage
        return {
            OURS: lambda: model.fit(X).linkage_matrix_,
            "fastcluster": lambda: peer(X, linkage, metric),
        }

    return setup


CASES = [
    Case("Ward linkage 20,000x16", create_setup("ward", 20_000, 16), {"fastcluster": 5}),
    Case("average linkage 20,000x16", create_setup("average", 20_000, 16), {"fastcluster": 5}),
    Case("complete linkage 20,000x16", create_setup("complete", 20_000, 16)),
    Case("single linkage 20,000x16", create_setup("single", 20_000, 16)),
    Case("Ward linkage 8,000x384", create_setup("ward", 8000, 384)),
    Case("average linkage 8,000x384, cosine", create_setup("average", 8000, 384, "cosine")),
    Case("Ward linkage 1,000x16", create_setup("ward", 1000, 16), quick=True),
]
