"""How well each kind of c-means recovers known classes, from equal starts.

Usage: python -m benchmarks.cmeans_quality [n_seeds [embeddings.npz]]

For each seed every method runs from the same five k-means++ seedings and keeps the run that
its own objective prefers. Generated data are drawn anew for each seed. The
embeddings are generated if their file does not exist; see `benchmarks.embeddings`.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from benchmarks.embeddings import load_embeddings
from fastclust import FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans, metrics

N_STARTS = 5
SCORES = {"Accuracy": max, "ARI": max, "Davies-Bouldin": min, "Rows in a boundary": None}
FIXED = {"threshold": 0.2, "weight": 0.9}
METHODS = {
    "k-means": partial(KMeans, n_init=1),
    "FCM": FuzzyCMeans,
    "RCM": RoughCMeans,
    "RFCM I": partial(RoughFuzzyCMeans, variant="mitra", **FIXED),
    "RFCM II": partial(RoughFuzzyCMeans, **FIXED),
    "Mean": partial(RoughFuzzyCMeans, threshold="mean", weight=FIXED["weight"]),
    "Shadowed": partial(RoughFuzzyCMeans, threshold="shadowed", weight=FIXED["weight"]),
    "Adaptive": RoughFuzzyCMeans,
}


def public(load, standardise, seed):
    X, y = load(return_X_y=True)
    return scale(X) if standardise else X, y


def mixture(sizes, spreads, n_outliers, seed):
    """Three Gaussians 6 apart, and uniform outliers with the class -1."""
    centers = [[0, 0], [6, 0], [3, 27**0.5]]
    X, y = datasets.make_blobs(sizes, centers=centers, cluster_std=spreads, random_state=seed)
    outliers = np.random.default_rng(seed).uniform(-27, 33, (n_outliers, 2))
    return np.concatenate([X, outliers]), np.append(y, np.full(n_outliers, -1))


def generate_blobs(n_samples, n_features, n_clusters, cluster_std, seed):
    return datasets.make_blobs(
        n_samples, n_features, centers=n_clusters, cluster_std=cluster_std, random_state=seed
    )


DATA = {
    "Iris": partial(public, datasets.load_iris, False),
    "Wine": partial(public, datasets.load_wine, True),
    "Breast cancer": partial(public, datasets.load_breast_cancer, True),
    "Digits": partial(public, datasets.load_digits, False),
    "Unequal spreads": partial(mixture, [200] * 3, [0.5, 1.2, 2.5], 0),
    "Unequal sizes": partial(mixture, [800, 80, 20], 1.2, 0),
    "Outliers": partial(mixture, [200] * 3, 1.2, 30),
    "Blobs, 10 features": partial(generate_blobs, 1000, 10, 8, 5),
    "Blobs, 20 features": partial(generate_blobs, 1500, 20, 20, 6),
    "Blobs, 50 features": partial(generate_blobs, 2000, 50, 8, 14),
    "Blobs, 200 features": partial(generate_blobs, 1000, 200, 5, 25),
}


def trial(X, y, seed, methods=METHODS):
    """Each method's `SCORES`. Outliers are fitted but left out of accuracy and ARI."""
    c, known = y.max() + 1, y >= 0
    starts = [kmeans_plusplus(X, c, random_state=N_STARTS * seed + i)[0] for i in range(N_STARTS)]
    for make in methods.values():
        best = max((make(c, init=start).fit(X) for start in starts), key=lambda fit: fit.score(X))
        yield (
            metrics.clustering_accuracy(y[known], best.labels_[known]),
            metrics.adjusted_rand_score(y[known], best.labels_[known]),
            metrics.davies_bouldin_score(X, best.labels_),
            best.boundary_.any(axis=1).mean() if hasattr(best, "boundary_") else np.nan,
        )


def print_table(title, names, scores, select_best):
    defined = ~np.isnan(scores[0])
    methods = np.array(list(METHODS))[defined]
    print(f"\n| {title} | {' | '.join(methods)} |\n|---|{'--:|' * len(methods)}")
    for name, row in zip([*names, "Mean"], [*scores, scores.mean(axis=0)], strict=True):
        row = row[defined].round(3)
        best = select_best(row) if select_best else None
        cells = (f"**{value:.3f}**" if value == best else f"{value:.3f}" for value in row)
        print(f"| {name} | {' | '.join(cells)} |")


def main(n_seeds=10, embeddings_path="build/embeddings.npz"):
    warnings.simplefilter("ignore", ConvergenceWarning)
    Path(embeddings_path).parent.mkdir(exist_ok=True)
    n_seeds, embeddings = int(n_seeds), load_embeddings(embeddings_path)
    data = {**DATA, "Sentence embeddings": lambda seed: embeddings}
    scores = np.array(
        [[list(trial(*make(seed), seed)) for seed in range(n_seeds)] for make in data.values()]
    )
    for i, (title, select_best) in enumerate(SCORES.items()):
        print_table(title, data, scores[..., i].mean(axis=1), select_best)
    errors = (scores[..., 1] - scores[:, :, -1:, 1]).std(axis=1) / n_seeds**0.5
    print("\nLargest standard error of an ARI's difference from the adaptive rule's:")
    print(", ".join(f"{name} {row.max():.3f}" for name, row in zip(data, errors, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
