"""Simulated problems with known labels for `search_parameters`."""

import random
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import triu
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.neighbors import kneighbors_graph

RESOLUTIONS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 2, 3, 5, 8]


class Problem(NamedTuple):
    X: Any
    clusterer: Any
    param_grid: dict[str, list[Any]]
    labels_true: np.ndarray
    features: np.ndarray | None = None


def run_leiden(graph: Any, resolution: float = 1.0, random_state: int = 0) -> list[int]:
    import igraph

    igraph.set_random_number_generator(random.Random(random_state))
    edges = np.column_stack(triu(graph, 1).nonzero())
    network = igraph.Graph(graph.shape[0], edges.tolist())
    return network.community_leiden("modularity", resolution=resolution).membership


def simulate_cells(
    seed: int,
    n_samples: int = 2000,
    n_features: int = 30,
    separation: float = 6.0,
    size_sigma: float = 0.7,
    lineage_sizes: tuple[int, ...] = (6, 5, 4, 4, 3, 2, 1),
) -> Problem:
    """Principal components of cell types nested in lineages, and their neighbor graph.

    Types of one lineage are about ``separation`` standard deviations apart, and lineages three
    times as far. The sizes of the types are log-normal.
    """
    rng = np.random.default_rng(seed)
    scale = separation / np.sqrt(2 * n_features)
    lineages = rng.normal(0, 3 * scale, (len(lineage_sizes), n_features))
    centers = np.repeat(lineages, lineage_sizes, axis=0)
    centers += rng.normal(0, scale, centers.shape)
    weights = rng.lognormal(0, size_sigma, len(centers))
    labels = rng.choice(len(centers), n_samples, p=weights / weights.sum())
    features = centers[labels] + rng.normal(size=(n_samples, n_features))
    graph = kneighbors_graph(features, 15)
    return Problem(
        graph.maximum(graph.T), run_leiden, {"resolution": RESOLUTIONS}, labels, features
    )


def simulate_shapes(
    seed: int, shape: str, algorithm: str, noise_fraction: float = 0.1, n_samples: int = 600
) -> Problem:
    """Two-dimensional clusters in uniform noise, which has the label -1."""
    rng = np.random.default_rng(seed)
    if shape == "moons":
        X, labels = make_moons(n_samples, noise=0.06, random_state=seed)
    elif shape == "rings":
        X, labels = make_circles(n_samples, noise=0.04, factor=0.5, random_state=seed)
    elif shape == "nested":
        centers = [(x + offset, y) for x, y in [(0, 0), (30, 0), (15, 25)] for offset in (0, 7)]
        X, labels = make_blobs(n_samples, centers=centers, random_state=seed)
    else:
        cells = rng.choice(16, 6, replace=False)
        centers = 8 * np.c_[cells // 4, cells % 4] + rng.uniform(-1, 1, (6, 2))
        sizes = rng.multinomial(n_samples, rng.dirichlet(np.full(6, 6))).tolist()
        spreads = rng.uniform(0.6, 1.2, 6)
        X, labels = make_blobs(sizes, centers=centers, cluster_std=spreads, random_state=seed)
    noise = rng.uniform(X.min(axis=0), X.max(axis=0), (int(noise_fraction * n_samples), 2))
    X, labels = np.vstack([X, noise]), np.append(labels, np.full(len(noise), -1))
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    if algorithm == "DBSCAN":
        return Problem(X, DBSCAN(), {"eps": np.geomspace(0.02, 0.8, 14).tolist()}, labels)
    sizes = [3, 5, 8, 12, 20, 30, 50, 80, 120]
    return Problem(X, HDBSCAN(copy=True), {"min_cluster_size": sizes}, labels)
