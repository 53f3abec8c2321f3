"""Data sets whose number of clusters is known: public ones, and generated families."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import ndtr
from sklearn import datasets
from sklearn.preprocessing import scale

MAX_ROWS = 1000


class Problem(NamedTuple):
    name: str
    X: np.ndarray
    answers: frozenset

    @property
    def ks(self):
        return range(2, max(10, max(self.answers) + 5) + 1)


def load_public_sets(directory):
    """``NAME.data.gz`` with ``NAME.labels*.gz``, as in Gagolewski's benchmark suite."""
    for path in sorted(directory.glob("*.data.gz")):
        name, X = path.name.removesuffix(".data.gz"), np.loadtxt(path)
        answers = frozenset(int(np.loadtxt(p).max()) for p in directory.glob(f"{name}.labels*.gz"))
        yield Problem(name, np.random.default_rng(0).permutation(X)[:MAX_ROWS], answers)


def load_bundled_sets():
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        X = scale(X) if name in ("wine", "breast_cancer") else X
        yield Problem(name, X[:MAX_ROWS], frozenset([y.max() + 1]))


def _draw_centers(rng, k, d, gap):
    """Random centers, the nearest two of which are ``gap`` apart."""
    layouts = rng.uniform(size=(20, k, d))
    centers = max(layouts, key=lambda c: pdist(c).min() / pdist(c).max())
    return centers * gap / pdist(centers).min()


def _draw_shape(rng):
    return int(rng.integers(2, 9)), int(rng.choice([2, 3, 5, 10, 30]))


def _draw_points(rng, centers, proportions=None, noise=None):
    n = rng.choice([150, 400, 1000])
    proportions = np.ones(len(centers)) if proportions is None else proportions
    groups = np.repeat(
        np.arange(len(centers)), np.maximum(n * proportions // proportions.sum(), 8).astype(int)
    )
    offsets = rng.normal(size=(len(groups), centers.shape[1]))
    return centers[groups] + (noise(offsets, groups) if noise else offsets), len(centers)


def make_separated(rng):
    return _draw_points(rng, _draw_centers(rng, *_draw_shape(rng), rng.uniform(6, 12)))


def make_overlapping(rng):
    return _draw_points(rng, _draw_centers(rng, *_draw_shape(rng), rng.uniform(3, 4.5)))


def make_unequal(rng):
    k, d = _draw_shape(rng)
    scales = rng.uniform(0.5, 1.5, (k, 1))
    centers, proportions = _draw_centers(rng, k, d, rng.uniform(7, 12)), np.geomspace(1, 12, k)
    return _draw_points(rng, centers, proportions, lambda offsets, groups: offsets * scales[groups])


def make_nested(rng):
    """Groups of clusters. The answer is the number of clusters, not of groups."""
    d, gap = _draw_shape(rng)[1], rng.uniform(4.5, 7)
    groups = _draw_centers(rng, rng.integers(2, 4), d, gap * rng.uniform(3, 6))
    return _draw_points(
        rng, np.vstack([g + _draw_centers(rng, rng.integers(2, 4), d, gap) for g in groups])
    )


def make_elongated(rng):
    k, d = _draw_shape(rng)
    axes = np.linalg.qr(rng.normal(size=(k, d, d)))[0] * np.geomspace(2.5, 0.6, d)
    centers = _draw_centers(rng, k, d, rng.uniform(8, 14))
    return _draw_points(
        rng, centers, noise=lambda z, groups: np.einsum("nij,nj->ni", axes[groups], z)
    )


def make_heavy_tailed(rng):
    centers = _draw_centers(rng, *_draw_shape(rng), rng.uniform(7, 12))
    return _draw_points(
        rng, centers, noise=lambda z, _: z / np.sqrt(rng.chisquare(4, (len(z), 1)) / 4)
    )


def make_wide(rng):
    k, n, d = rng.integers(2, 6), rng.choice([30, 50, 100]), rng.choice([500, 2000])
    gap = rng.uniform(3, 5) * (d * k / n) ** 0.25  # A little above where k-means starts to work.
    centers = rng.normal(size=(k, d)) * gap / np.sqrt(2 * d)
    return centers[np.arange(n) % k] + rng.normal(size=(n, d)), k


def make_crowded(rng):
    """Many clusters in a plane, each touching its neighbors."""
    k, gap, centers = rng.integers(9, 21), rng.uniform(3.2, 5), np.zeros((1, 2))
    while len(centers) < k:
        angle, distance = rng.uniform(0, 2 * np.pi), gap * rng.uniform(1, 1.5)
        new = rng.choice(centers) + distance * np.array([np.cos(angle), np.sin(angle)])
        if np.linalg.norm(centers - new, axis=1).min() >= gap:
            centers = np.vstack([centers, new])
    return centers[np.arange(MAX_ROWS) % k] + rng.normal(size=(MAX_ROWS, 2)), k


def make_flat(rng):
    """Uniform boxes with narrow gaps, which can be cut stably in many ways."""
    k, d = rng.integers(2, 7), rng.integers(2, 4)
    sides = rng.uniform(0.6, 1, (k, d))
    centers = _draw_centers(rng, k, d, rng.uniform(1.2, 1.8))
    return _draw_points(rng, centers, noise=lambda z, groups: (ndtr(z) - 0.5) * sides[groups])


def make_skewed(rng):
    centers = _draw_centers(rng, *_draw_shape(rng), rng.uniform(5, 9))
    return _draw_points(rng, centers, noise=lambda z, _: -np.log(ndtr(z)) - 1)


def make_cluttered(rng):
    """Clusters among 5% of rows that are spread over their whole box."""
    X, k = _draw_points(rng, _draw_centers(rng, *_draw_shape(rng), rng.uniform(6, 10)))
    return np.vstack([X, rng.uniform(X.min(0), X.max(0), (len(X) // 20, X.shape[1]))]), k


def make_padded(rng):
    """Clusters in three features, and up to a hundred more of noise."""
    centers = _draw_centers(rng, rng.integers(2, 9), 3, rng.uniform(5, 8))
    return _draw_points(rng, np.pad(centers, [(0, 0), (0, rng.integers(20, 101))]))


def make_tiny(rng):
    k, n = rng.integers(2, 6), rng.integers(30, 61)
    centers = _draw_centers(rng, k, _draw_shape(rng)[1], rng.uniform(5, 9))
    return centers[np.arange(n) % k] + rng.normal(size=(n, centers.shape[1])), k


def make_expression(rng):
    """Log counts of 1,000 genes. Subtypes differ in size, and each changes 5% of the genes."""
    k, n, d = rng.integers(2, 7), rng.choice([60, 120, 250]), 1000
    groups = np.r_[np.arange(5 * k) % k, rng.choice(k, n - 5 * k, p=rng.dirichlet([4] * k))]
    changes = (rng.random((k, d)) < 0.05) * rng.normal(0, rng.uniform(1, 1.6), (k, d))
    programs = rng.normal(size=(n, 5)) @ rng.normal(0, 0.08, (5, d))
    means = np.exp(rng.normal(2, 1, d) + changes[groups] + programs)
    return np.log1p(rng.negative_binomial(4, 4 / (4 + means))), k


DESIGN = (
    make_separated,
    make_overlapping,
    make_unequal,
    make_nested,
    make_elongated,
    make_heavy_tailed,
    make_wide,
    make_crowded,
    make_flat,
)
HELD_OUT = (
    make_skewed,
    make_cluttered,
    make_padded,
    make_tiny,
    make_expression,
)  # No part in the default rule's design.
FAMILIES = (*DESIGN, *HELD_OUT)


def get_family_name(family):
    return family.__name__.removeprefix("make_")


def generate_problems(family, seeds):
    for seed in seeds:
        X, k = family(np.random.default_rng([FAMILIES.index(family), seed]))
        yield Problem(f"{get_family_name(family)}-{seed}", X, frozenset([int(k)]))
