"""Error rates and power of the two tests for clusters: ``python -m benchmarks.calibration``."""

import warnings
from argparse import ArgumentParser

import numpy as np
from sklearn.datasets import make_blobs

from benchmarks.k_rules import print_row
from fastclust import ConsensusClustering, select_k

CORRELATION = {"clusterer": "average", "metric": "correlation"}


def draw_gaussian(rng, row_count, scales, offset_deviation=0):
    """One Gaussian, with these deviations along random axes and uncentered features."""
    axes = np.linalg.qr(rng.normal(size=(len(scales), len(scales))))[0]
    rows = rng.normal(size=(row_count, len(scales))) * scales @ axes
    return rows + rng.normal(7, offset_deviation, len(scales))


def draw_blobs(rng, row_count, feature_count, cluster_count, separation):
    """Unit Gaussians on the vertices of a simplex whose edges are ``separation``."""
    centers = np.eye(cluster_count, feature_count) * separation / np.sqrt(2)
    axes = np.linalg.qr(rng.normal(size=(feature_count, feature_count)))[0]
    return make_blobs(row_count, centers=centers @ axes, random_state=rng.integers(2**31))[0]


def draw_grid(rng, side):
    centers = 10 * np.indices((side, side)).reshape(2, -1).T
    return make_blobs(20 * side**2, centers=centers, random_state=rng.integers(2**31))[0]


# Each case: its description, true K, generator and options.
CONSENSUS_CASES = [
    ("Gaussian, 100 × 2", 1, lambda rng: draw_gaussian(rng, 100, [1, 1]), {}),
    ("Elongated Gaussian, 100 × 3", 1, lambda rng: draw_gaussian(rng, 100, [8, 1, 1]), {}),
    ("Gaussian, 60 × 200", 1, lambda rng: draw_gaussian(rng, 60, np.ones(200)), {}),
    (
        "Gaussian with variances 1/i, 60 × 200",
        1,
        lambda rng: draw_gaussian(rng, 60, np.arange(1, 201) ** -0.5),
        {},
    ),
    (
        "Uncentered Gaussian, 60 × 200, average linkage on correlation",
        1,
        lambda rng: draw_gaussian(rng, 60, np.ones(200), 2),
        CORRELATION,
    ),
    ("2 clusters 6σ apart, 100 × 2", 2, lambda rng: draw_blobs(rng, 100, 2, 2, 6), {}),
    ("3 clusters 4σ apart, 100 × 10", 3, lambda rng: draw_blobs(rng, 100, 10, 3, 4), {}),
    ("3 clusters 6σ apart, 100 × 10", 3, lambda rng: draw_blobs(rng, 100, 10, 3, 6), {}),
    ("4 clusters 10σ apart, 60 × 200", 4, lambda rng: draw_blobs(rng, 60, 200, 4, 10), {}),
]
GAP_CASES = [
    ("Uniform, 200 × 2", 1, lambda rng: rng.uniform(size=(200, 2)), {}),
    ("Uniform, 1,000 × 3", 1, lambda rng: rng.uniform(size=(1000, 3)), {}),
    ("Uniform, 200 × 10", 1, lambda rng: rng.uniform(size=(200, 10)), {}),
    (
        "Uncentered uniform, 60 × 200",
        1,
        lambda rng: rng.uniform(size=(60, 200)) + rng.normal(7, 2, 200),
        {},
    ),
    ("3 clusters 4σ apart, 100 × 10", 3, lambda rng: draw_blobs(rng, 100, 10, 3, 4), {}),
    ("3 clusters 6σ apart, 100 × 10", 3, lambda rng: draw_blobs(rng, 100, 10, 3, 6), {}),
    ("4 clusters 10σ apart, 60 × 200", 4, lambda rng: draw_blobs(rng, 60, 200, 4, 10), {}),
    ("16 clusters on a grid, 320 × 2", 16, lambda rng: draw_grid(rng, 4), {}),
]


def choose_by_consensus(X, true_k, seed, options):
    ks = range(1, max(7, true_k + 3))
    return ConsensusClustering(ks, n_resamples=50, random_state=seed, **options).fit(X).n_clusters_


def choose_by_gap(X, true_k, seed, options):
    ks = range(1, max(11, true_k + 5))
    return select_k(X, ks, criterion="gap", random_state=seed, **options).n_clusters


def report_rates(cases, choose_k, set_count):
    print()
    print_row(f"Data, {set_count} sets each", "K > 1", "True K")
    print("|---|--:|--:|")
    for index, (description, true_k, draw_data, options) in enumerate(cases):
        sets = (draw_data(np.random.default_rng([index, seed])) for seed in range(set_count))
        ks = np.array([choose_k(X, true_k, seed, options) for seed, X in enumerate(sets)])
        print_row(description, f"{np.mean(ks > 1):.0%}", f"{np.mean(ks == true_k):.0%}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=60, help="data sets for each row")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "K=.* is the top")
    report_rates(CONSENSUS_CASES, choose_by_consensus, arguments.sets)
    report_rates(GAP_CASES, choose_by_gap, arguments.sets)
