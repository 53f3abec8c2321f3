"""Generated clusters of many shapes. Each family returns X and labels, with -1 for noise."""

import numpy as np
from scipy.spatial.distance import cdist, pdist


def _stack(parts):
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _draw_sizes(rng, k, totals=(300, 600, 1000, 1000)):
    weights = rng.uniform(1, 3, k)
    return (rng.choice(totals) * weights / weights.sum()).astype(int)


def _draw_centers(rng, k, d, separation):
    """Centers that are each between 1 and 1.6 times ``separation`` from the nearest other."""
    centers = np.zeros((1, d))
    while len(centers) < k:
        direction = rng.normal(size=d)
        offset = direction / np.linalg.norm(direction) * separation * rng.uniform(1, 1.6)
        center = rng.choice(centers) + offset
        if cdist(centers, [center]).min() >= separation:
            centers = np.vstack([centers, center])
    return centers


def _draw_rotation(rng, d):
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


def _draw_arc(rng, n, radius, noise, start=0.0, stop=2 * np.pi):
    angles = rng.uniform(start, stop, n)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, noise, (n, 2))


def _draw_polyline(rng, n, vertices, half_width):
    """Uniform rows within ``half_width`` of a path."""
    positions = np.r_[0, np.linalg.norm(np.diff(vertices, axis=0), axis=1).cumsum()]
    t, angles = rng.uniform(0, positions[-1], n), rng.uniform(0, 2 * np.pi, n)
    offsets = half_width * np.sqrt(rng.random((n, 1))) * np.c_[np.cos(angles), np.sin(angles)]
    return np.column_stack([np.interp(t, positions, column) for column in vertices.T]) + offsets


def _add_noise(rng, X, labels, fraction):
    noise = rng.uniform(X.min(0), X.max(0), (int(fraction * len(X)), X.shape[1]))
    return np.vstack([X, noise]), np.r_[labels, np.full(len(noise), -1)]


def _draw_blobs(rng, k, d, separation, totals=(300, 600, 1000)):
    sizes, centers = _draw_sizes(rng, k, totals), _draw_centers(rng, k, d, separation)
    return _stack([c + rng.normal(size=(n, d)) for c, n in zip(centers, sizes, strict=True)])


def separated_gaussians(rng):
    return _draw_blobs(rng, rng.integers(2, 11), rng.choice([2, 3, 5, 10]), rng.uniform(5, 9))


def touching_gaussians(rng):
    return _draw_blobs(rng, rng.integers(2, 11), rng.choice([2, 2, 3, 8]), rng.uniform(2.8, 4))


def small_gaussians(rng):
    k, d = rng.integers(2, 5), rng.choice([2, 2, 4])
    return _draw_blobs(rng, k, d, rng.uniform(3.5, 7), (60, 120, 180))


def wide_gaussians(rng):
    k, d = rng.integers(2, 8), rng.choice([30, 100, 500])
    return _draw_blobs(rng, k, d, rng.uniform(5, 8), (150, 400, 1000))


def elongated_gaussians(rng):
    k, d = rng.integers(2, 9), rng.choice([2, 2, 3, 5])
    centers, sizes = _draw_centers(rng, k, d, rng.uniform(4, 7)), _draw_sizes(rng, k)
    axes = [
        np.geomspace(rng.uniform(1.5, 3), 0.4, d)[:, None] * _draw_rotation(rng, d) for _ in sizes
    ]
    return _stack([centers[j] + rng.normal(size=(sizes[j], d)) @ axes[j] for j in range(k)])


def unequal_density(rng):
    k, d = rng.integers(2, 6), rng.choice([2, 2, 3])
    centers, scales = _draw_centers(rng, k, d, rng.uniform(4, 6)), np.geomspace(0.25, 1.6, k)
    sizes = rng.permutation(np.geomspace(30, rng.uniform(60, 400), k)).astype(int)
    return _stack([rng.normal(centers[j], scales[j], (sizes[j], d)) for j in range(k)])


def crossing_lines(rng):
    k = rng.integers(2, 5)
    angles, parts = np.pi * (np.arange(k) + rng.uniform(-0.2, 0.2, k)) / k, []
    for angle, n in zip(angles, _draw_sizes(rng, k), strict=True):
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        parts.append(rng.normal([rng.uniform(0, 2), 0], [1, 0.07], (n, 2)) @ rotation)
    return _stack(parts)


def crowded_gaussians(rng):
    """Many clusters in a plane, each overlapping its neighbors."""
    X, labels = _draw_blobs(rng, rng.integers(8, 19), 2, rng.uniform(2.8, 3.6), [1000])
    return X, labels


def overlapping_ellipses(rng):
    k = rng.integers(2, 11)
    centers, sizes = _draw_centers(rng, k, 2, rng.uniform(2, 4)), _draw_sizes(rng, k, [600, 1000])
    axes = [
        np.diag([rng.uniform(1, 2), rng.uniform(0.2, 0.6)]) @ _draw_rotation(rng, 2) for _ in sizes
    ]
    return _stack([centers[j] + rng.normal(size=(sizes[j], 2)) @ axes[j] for j in range(k)])


def touching_moons(rng):
    (n, m), noise = _draw_sizes(rng, 2, [400, 1000]), rng.uniform(0.12, 0.2)
    upper, lower = _draw_arc(rng, n, 1, noise, 0, np.pi), _draw_arc(rng, m, 1, noise, 0, np.pi)
    return _stack([upper, [1, 0.5] - lower])


def narrow_gaps(rng):
    """Uniform boxes in a grid, with gaps of a few times the distance between neighbors."""
    k, gap = rng.integers(2, 7), rng.uniform(0.12, 0.3)
    corners = np.c_[np.arange(k) % 2, np.arange(k) // 2] * (1 + gap)
    return _stack([corner + rng.random((1000 // k, 2)) for corner in corners])


def star_arms(rng):
    """Arms that widen from a common center, and thin out toward it."""
    k, parts = rng.integers(3, 6), []
    for j, n in enumerate(_draw_sizes(rng, k, [600, 1000])):
        radii = rng.beta(rng.uniform(1.3, 3), 2, n)
        angles = rng.normal(2 * np.pi * j / k, 0.1, n)
        parts.append(rng.normal(radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], 0.02))
    return _stack(parts)


def crossing_bands(rng):
    k = rng.integers(2, 4)
    angles = np.pi * (np.arange(k) + rng.uniform(-0.2, 0.2, k)) / k
    ends = np.c_[np.cos(angles), np.sin(angles)]
    return _stack([_draw_polyline(rng, 900 // k, np.array([-end, end]), 0.06) for end in ends])


def touching_tails(rng):
    """Overlapping clusters with Laplace tails."""
    k, d = rng.integers(2, 12), rng.choice([2, 2, 4])
    centers, sizes = _draw_centers(rng, k, d, rng.uniform(3, 4.5)), _draw_sizes(rng, k, [600, 1000])
    offsets = [rng.laplace(0, 0.7, (n, d)) @ _draw_rotation(rng, d) for n in sizes]
    return _stack([center + offset for center, offset in zip(centers, offsets, strict=True)])


def gaussians_beside_arc(rng):
    X, labels = _draw_blobs(rng, rng.integers(2, 5), 2, rng.uniform(3, 4), (300, 600))
    arc = _draw_arc(rng, 400, 5, 0.4, 0, rng.uniform(3, 6.3))
    arc[:, 0] += X[:, 0].max() + 9
    return np.vstack([X, arc]), np.r_[labels, np.full(len(arc), labels.max() + 1)]


def nested_rings(rng):
    sizes, noise = _draw_sizes(rng, rng.integers(2, 4), (600, 1000)), rng.uniform(0.03, 0.13)
    first_radius = rng.choice([0, 0.7, 1.5])
    return _stack([_draw_arc(rng, n, first_radius + j, noise) for j, n in enumerate(sizes)])


def noisy_rings(rng):
    return _add_noise(rng, *nested_rings(rng), rng.uniform(0.03, 0.12))


def moons(rng):
    (n, m), noise = _draw_sizes(rng, 2), rng.uniform(0.04, 0.13)
    upper, lower = _draw_arc(rng, n, 1, noise, 0, np.pi), _draw_arc(rng, m, 1, noise, 0, np.pi)
    return _stack([upper, [1, 0.5] - lower])


def spirals(rng):
    k, turns, noise = rng.integers(2, 4), rng.uniform(1, 2), rng.uniform(0.01, 0.07)
    parts = []
    for j in range(k):
        t = np.sqrt(rng.uniform(0.05, 1, 1000 // k)) * turns
        angles = 2 * np.pi * (t + j / k)
        parts.append(rng.normal(k * t[:, None] * np.c_[np.cos(angles), np.sin(angles)], noise))
    return _stack(parts)


def stripes(rng):
    sizes, gap = _draw_sizes(rng, rng.integers(2, 5), (600, 1000)), rng.uniform(0.4, 1)
    length = rng.uniform(3, 12)
    return _stack(
        [rng.random((n, 2)) * [length, 1] + [0, j * (1 + gap)] for j, n in enumerate(sizes)]
    )


def bent_bands(rng):
    """Uniform bands along random paths, of one density."""
    k, paths, bands = rng.integers(3, 8), [], []
    while len(paths) < k:
        angles = rng.uniform(0, 7) + rng.normal(0, 0.9, rng.integers(2, 8)).cumsum()
        path = rng.uniform(0, 3 * np.sqrt(k), 2) + 1.5 * np.c_[
            np.cos(angles), np.sin(angles)
        ].cumsum(0)
        spine = _draw_polyline(rng, 100, path, 0)
        if all(cdist(spine, other).min() > 1.5 for other in bands):
            paths.append(path)
            bands.append(spine)
    rows_per_segment = 1000 // sum(len(path) - 1 for path in paths)
    return _stack([_draw_polyline(rng, rows_per_segment * (len(p) - 1), p, 0.5) for p in paths])


def noisy_bands(rng):
    return _add_noise(rng, *bent_bands(rng), rng.uniform(0.05, 0.2))


def touching_disks(rng):
    k = rng.integers(2, 7)
    centers = _draw_centers(rng, k, 2, 1.9)
    paths = [np.array([center, center + 1e-9]) for center in centers]
    return _stack(
        [_draw_polyline(rng, n, p, 1) for n, p in zip(_draw_sizes(rng, k), paths, strict=True)]
    )


def blobs_in_ring(rng):
    X, labels = _draw_blobs(rng, rng.integers(2, 4), 2, rng.uniform(4, 7), (200, 500))
    X -= (X.min(0) + X.max(0)) / 2
    radius = np.linalg.norm(X, axis=1).max() + rng.uniform(1, 4)
    ring = _draw_arc(rng, len(X), radius, rng.uniform(0.2, 0.6), 0, rng.uniform(4.5, 6.3))
    return np.vstack([X, ring]), np.r_[labels, np.full(len(ring), labels.max() + 1)]


def heavy_tails(rng):
    k, d = rng.integers(2, 8), rng.choice([2, 3, 8])
    centers, sizes = _draw_centers(rng, k, d, rng.uniform(6, 10)), _draw_sizes(rng, k)
    tails = [rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(3, (n, 1)) / 3) for n in sizes]
    return _stack([center + tail for center, tail in zip(centers, tails, strict=True)])


def noisy_gaussians(rng):
    X, labels = _draw_blobs(rng, rng.integers(3, 9), rng.choice([2, 3]), rng.uniform(4.5, 8))
    return _add_noise(rng, X, labels, rng.uniform(0.05, 0.25))


def waves(rng):
    sizes, noise = _draw_sizes(rng, rng.integers(2, 5), (600, 1000)), rng.uniform(0.03, 0.12)
    frequency, parts = rng.uniform(0.7, 1.5), []
    for j, n in enumerate(sizes):
        t = rng.uniform(0, 8, n)
        parts.append(rng.normal(np.c_[t, np.sin(frequency * t) + 1.4 * j], noise))
    return _stack(parts)


def nested_shells(rng):
    parts = []
    for j, n in enumerate(_draw_sizes(rng, 2, (600, 1000))):
        directions = rng.normal(size=(n, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        parts.append(rng.normal(directions * (0.6 + j), 0.08))
    return _stack(parts)


def skewed_clusters(rng):
    k, d = rng.integers(2, 7), rng.choice([2, 3, 6])
    centers, sizes = _draw_centers(rng, k, d, rng.uniform(5, 8)), _draw_sizes(rng, k)
    offsets = [(rng.gamma(2, 0.7, (n, d)) - 1.4) @ _draw_rotation(rng, d) for n in sizes]
    return _stack([center + offset for center, offset in zip(centers, offsets, strict=True)])


def boxes_in_frame(rng):
    """A square outline around two or four filled squares."""
    corners = np.array([[0, 0], [1, 1], [0, 1], [1, 0]])[: rng.choice([2, 4])]
    gap = rng.uniform(0.25, 0.6)
    outline = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * (2.3 + 3 * gap) - gap - 0.15
    boxes = [rng.random((120, 2)) + corner * (1 + gap) for corner in corners]
    return _stack([*boxes, _draw_polyline(rng, 500, outline, 0.15)])


def embedded_curves(rng):
    """Moons or rings in 20 dimensions, with noise in all of them."""
    X, labels = (moons, nested_rings)[rng.integers(2)](rng)
    X = X @ _draw_rotation(rng, 20)[:2]
    return rng.normal(X, 0.03), labels


def mixed_shapes(rng):
    """Two other families side by side."""
    parts = []
    for offset in (0, 1.2):
        X, labels = (moons, touching_disks, unequal_density, stripes)[rng.integers(4)](rng)
        X = (X - X.mean(0)) / pdist(X).max() + [offset, 0]
        parts += [X[labels == label] for label in range(labels.max() + 1)]
    return _stack(parts)


GAUSSIAN = (separated_gaussians, touching_gaussians, small_gaussians, wide_gaussians)
DESIGN = (
    *GAUSSIAN,
    elongated_gaussians,
    unequal_density,
    crossing_lines,
    heavy_tails,
    noisy_gaussians,
    nested_rings,
    noisy_rings,
    moons,
    spirals,
    stripes,
    bent_bands,
    noisy_bands,
    touching_disks,
    blobs_in_ring,
    crowded_gaussians,
    overlapping_ellipses,
    touching_moons,
    narrow_gaps,
    star_arms,
    crossing_bands,
    touching_tails,
    gaussians_beside_arc,
)
# These had no part in the design of the rule.
HELD_OUT = (waves, nested_shells, skewed_clusters, boxes_in_frame, embedded_curves, mixed_shapes)
FAMILIES = (*DESIGN, *HELD_OUT)


def generate(family, seed):
    return family(np.random.default_rng([FAMILIES.index(family), seed]))
