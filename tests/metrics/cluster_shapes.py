"""Clusterings on which bounds from centers and moments are tight, loose or degenerate."""

import numpy as np

ROW_COUNT = 1200


def make_blobs(rng, n_features, spread=1.0, n_clusters=6, row_count=ROW_COUNT):
    labels = rng.integers(n_clusters, size=row_count)
    centers = rng.normal(size=(n_clusters, n_features)) * 3
    return centers[labels] + spread * rng.normal(size=(row_count, n_features)), labels


def make_overlapping(rng, n_features):
    X, labels = make_blobs(rng, n_features, spread=5)
    return X * np.geomspace(1, 0.05, n_features), labels


def make_ties(rng, n_features):
    """Translates of one cluster along a line, which is as near to the previous as to the next."""
    cluster = rng.integers(-2, 3, size=(ROW_COUNT // 12, n_features))
    cluster[::2, 0] = 0
    X = np.tile(np.vstack([cluster, cluster * np.r_[-1, np.ones(n_features - 1)]]), (6, 1))
    labels = np.arange(6).repeat(ROW_COUNT // 6)
    X[:, 0] += 8 * labels
    return X, labels


def make_duplicates(rng, n_features):
    """Five distinct rows in most clusters; clusters 0 and 1 are one and the same point."""
    X, labels = make_blobs(rng, n_features, row_count=30)
    X[labels < 2] = X[0]
    rows = rng.integers(30, size=ROW_COUNT)
    return X[rows], labels[rows]


def make_nested(rng, n_features):
    """Tight clusters on the rim of a wide one."""
    X, labels = make_blobs(rng, n_features, spread=1e-3)
    X[labels == 0] = 3 * rng.normal(size=X[labels == 0].shape)
    X[np.flatnonzero(labels == 0)[:20]] = X[labels == 1][:20] + 1e-3
    return X, labels


def make_concentric(rng, n_features):
    X, labels = rng.normal(size=(ROW_COUNT, n_features)), rng.integers(6, size=ROW_COUNT)
    return X / np.linalg.norm(X, axis=1, keepdims=True) * (1 + labels[:, None]), labels


def make_singletons(rng, n_features):
    X, labels = make_blobs(rng, n_features)
    labels[:60] = 10 + np.arange(60) // 3 * 2 + (np.arange(60) % 3 == 0)
    return X, labels


def make_heavy_tails(rng, n_features):
    X, labels = make_blobs(rng, n_features, spread=0)
    return X + rng.standard_cauchy(X.shape), labels


def make_shifted(rng, n_features):
    """So far from 0 that float32 centers are rounded by a part of the clusters' radius."""
    X, labels = make_overlapping(rng, n_features)
    return X + 3e6, labels


def make_remote_row(rng, n_features):
    X, labels = make_blobs(rng, n_features)
    X[0] = 1e14
    return X, labels


def make_mixed_scales(rng, n_features):
    X, labels = make_overlapping(rng, n_features)
    return X * np.where(labels < 3, 1e-9, 1e9)[:, None], labels


def make_random_labels(rng, n_features):
    return make_blobs(rng, n_features)[0], rng.integers(4, size=ROW_COUNT)


DATA_SETS = [
    make_blobs,
    make_overlapping,
    make_ties,
    make_duplicates,
    make_nested,
    make_concentric,
    make_singletons,
    make_heavy_tails,
    make_shifted,
    make_remote_row,
    make_mixed_scales,
    make_random_labels,
]
