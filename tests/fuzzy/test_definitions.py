"""The estimators against published values, peers and the slow reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

from fastclust import FuzzyCMeans, RoughCMeans, RoughFuzzyCMeans
from fastclust._validation.arrays import as_readonly_array
from fastclust.fuzzy import _starts
from fastclust.fuzzy._passes import RankedChunk, compute_sketch_thresholds
from fastclust.fuzzy._rows import as_chunked_rows
from fastclust.kernels.cmeans.sketch import count_margins
from fastclust.kernels.cmeans.thresholds import ADAPTIVE, choose_thresholds
from tests.fuzzy.models import IRIS, IRIS_START, every_model, make_overlapping_blobs
from tests.reference import cmeans as reference

SHAPES = [(61, 1, 2), (300, 3, 5), (257, 19, 9), (130, 64, 3)]


def test_fuzzy_iris_as_published():
    model = FuzzyCMeans(3, init=IRIS_START, tol=1e-10).fit(IRIS)
    centers = [
        (5.003966, 3.414089, 1.482816, 0.253546),
        (5.888932, 2.761069, 4.363952, 1.397315),
        (6.775011, 3.052382, 5.646782, 2.053547),
    ]
    assert_allclose(model.cluster_centers_, centers, atol=1e-6, rtol=0)
    assert model.objective_ == pytest.approx(60.50571, abs=1e-5)
    assert model.score(IRIS) == -model.objective_


def test_adaptive_iris():
    model = RoughFuzzyCMeans(3, init=IRIS_START, tol=1e-12).fit(IRIS)
    assert_array_equal(model.lower_.sum(axis=0), [50, 33, 33])
    assert_array_equal(model.boundary_.sum(axis=0), [4, 34, 30])
    assert_allclose(model.thresholds_, [0.7, 0.563296, 0.543294], atol=1e-6)
    assert_allclose(model.weights_, [0.998728, 0.839768, 0.917058], atol=1e-6)


@pytest.mark.parametrize("m", [2, 1.7, 3.5])
def test_fuzzy_follows_scikit_fuzzy(m):
    skfuzzy = pytest.importorskip("skfuzzy")
    X, start = make_overlapping_blobs(400, 5, 4)
    first = reference.memberships(X, start, m).T
    centers, U, *_ = skfuzzy.cmeans(X.T, 4, m, error=0, maxiter=7, init=first)
    model = FuzzyCMeans(4, m=m, init=start, max_iter=7, tol=0).fit(X)
    assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    assert_allclose(model.membership_, U.T, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("m", [2, 1.3])
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-12), (np.float32, 2e-5)])
def test_fuzzy_follows_the_reference(shape, m, dtype, error):
    X, centers = make_overlapping_blobs(*shape)
    model = FuzzyCMeans(shape[2], m=m, init=centers, max_iter=3, tol=0).fit(X.astype(dtype))
    for _ in range(3):
        centers = reference.fuzzy_step(X, centers, m)
    assert_allclose(model.cluster_centers_, centers, atol=error, rtol=0)
    assert_allclose(model.membership_, reference.memberships(X, centers, m), atol=error, rtol=0)


def assert_steps_match(model, step, X, centers, attributes):
    expected = step(X, centers)
    for n_iter in (1, 2, 3):
        model.set_params(init=centers, max_iter=n_iter, tol=0).fit(X)
        assert_allclose(model.cluster_centers_, expected.centers, atol=1e-11)
        expected = step(X, expected.centers)
        for name in attributes:
            assert_allclose(getattr(model, f"{name}_"), getattr(expected, name), atol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
def test_rough_follows_the_reference(shape):
    model = RoughCMeans(shape[2], threshold=1.5)
    assert_steps_match(
        model, reference.rough_step, *make_overlapping_blobs(*shape), ["lower", "boundary"]
    )


@pytest.mark.parametrize(("shape", "m"), [*zip(SHAPES, [2, 1.6, 2, 2.5], strict=True)])
@pytest.mark.parametrize("variant", ["maji", "mitra"])
@pytest.mark.parametrize("threshold", [0.3, "mean", "shadowed", "adaptive"])
@pytest.mark.parametrize("weight", [0.8, "adaptive"])
def test_rough_fuzzy_follows_the_reference(shape, m, variant, threshold, weight):
    settings = {"m": m, "variant": variant, "threshold": threshold, "weight": weight}
    assert_steps_match(
        RoughFuzzyCMeans(shape[2], **settings),
        lambda X, centers: reference.rough_fuzzy_step(X, centers, **settings),
        *make_overlapping_blobs(*shape),
        ["lower", "boundary", "thresholds", "weights", "roughness"],
    )


@pytest.mark.parametrize("seed", range(120))
def test_the_adaptive_threshold_is_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 600)
    margins = [
        rng.random(n),
        rng.beta(0.2, 3, n),
        rng.random(n).round(1),
        np.where(rng.random(n) < 0.01, 1, 1e-3 * rng.random(n)),
        0.3 + 1e-9 * rng.random(n),
        0.4 + 0.6 * rng.random(n),  # The cut is near its cap.
    ][seed % 6]
    nearest, repeats = rng.integers(2, size=n), rng.integers(4, size=n)
    ranks, weights = np.array([nearest, margins]), as_readonly_array(repeats / 3)
    result = choose_thresholds(ranks, n, weights, ADAPTIVE, 3)
    expected = [
        reference.least_squares_cut(margins.repeat(repeats * (nearest == k))) for k in range(3)
    ]
    assert_allclose(result, expected, rtol=1e-15)

    rows = as_chunked_rows(margins[:, None], 3, 1)
    rows.chunks[0].cache = RankedChunk(ranks, n, weights, None)
    for width in 1, 2, 11, 200:
        bins = count_margins(ranks, n, weights, 3, width)
        assert_allclose(
            compute_sketch_thresholds(rows, bins, width, ADAPTIVE), expected, rtol=1e-15
        )


def test_maji_with_no_threshold_is_k_means():
    X, start = make_overlapping_blobs(500, 4, 6)
    model = RoughFuzzyCMeans(6, threshold=0, init=start, tol=1e-12).fit(X)
    kmeans = KMeans(6, init=start, tol=0).fit(X)
    assert_allclose(model.cluster_centers_, kmeans.cluster_centers_, atol=1e-12)
    assert model.objective_ == pytest.approx(kmeans.inertia_)


@pytest.mark.parametrize("variant", ["maji", "mitra"])
def test_two_clusters_that_are_all_boundary_are_fuzzy_c_means(variant):
    X, start = make_overlapping_blobs(200, 3, 2)
    settings = {"init": start, "max_iter": 9, "tol": 0}
    model = RoughFuzzyCMeans(2, threshold=1, variant=variant, **settings).fit(X)
    assert_allclose(model.cluster_centers_, FuzzyCMeans(2, **settings).fit(X).cluster_centers_)


@every_model
def test_blocks_match_single_block(create_model, monkeypatch):
    X, start = make_overlapping_blobs(30_000, 10, 6)
    weights = np.random.default_rng(0).integers(3, size=len(X))
    fits = []
    for cost_threshold in (0, np.inf):
        monkeypatch.setattr(_starts, "_SINGLE_THREAD_COST_THRESHOLD", cost_threshold)
        fits.append(create_model(6, init=start, max_iter=3, tol=0).fit(X, sample_weight=weights))
    assert_allclose(fits[0].cluster_centers_, fits[1].cluster_centers_, atol=1e-12)


def test_a_cycle_ends_at_its_state_of_least_error():
    cycles = 0
    for seed in range(40):
        X, start = make_overlapping_blobs(40, 2, 4, seed)
        model = RoughCMeans(4, threshold=1.5, init=start, tol=1e-12).fit(X)
        states = [model.cluster_centers_]
        while not np.allclose(moved := reference.rough_step(X, states[-1]).centers, states[0]):
            states.append(moved)
            assert len(states) <= 32
        errors = [reference.squared_distances(X, state).min(axis=1).sum() for state in states]
        assert errors[0] == min(errors)
        cycles += len(states) > 1
    assert cycles
