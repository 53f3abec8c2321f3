"""``select_k(clusterer="auto")``: choosing the family of clusters as well as K."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._execution.progress import Progress
from .._typing import Array
from .._validation.arrays import as_floats, find_finite_max_abs
from ..cluster._base import Clusterer
from ..cluster._labels import renumber_by_first_appearance
from ..cluster._mixture import expand_features
from ._candidates import (
    Candidate,
    Family,
    NeighborGraph,
    build_neighbor_graph,
    create_centroid_candidate,
    create_density_candidates,
    create_mixture_candidate,
)
from ._family_rule import MIN_CONFIDENCE, SEARCH_Z_SCORE, select_partition
from ._mixture_fits import MixtureFits
from ._projection import MAX_SAMPLE_SIZE, Projection, draw_sample
from ._valleys import ValleyScorer

DEFAULT_MAX_K = 20
MAX_K = 100


class FamilyChoice(NamedTuple):
    labelings: Array  # The best partition at each K.
    valley_scores: Array
    selected_index: int
    family: Family
    confidence: float
    notes: tuple[str, ...]


def list_default_ks(row_count: int) -> tuple[int, ...]:
    return tuple(range(2, max(2, min(DEFAULT_MAX_K, row_count - 1)) + 1))


def _find_best_candidates(
    fits: MixtureFits, graph: NeighborGraph, scorer: ValleyScorer, ks: Sequence[int]
) -> list[Candidate]:
    """Return the partition with the best valley score at each K. Ties go to the simplest model."""
    best = {k: create_centroid_candidate(fits.X, k, fits.kmeans_labels[k]) for k in ks}
    candidates = [create_mixture_candidate(mixture) for mixture in fits.eligible]
    distinct_count = len(np.unique(fits.X, axis=0))
    if density_ks := [k for k in ks if 1 < k < distinct_count]:
        candidates += create_density_candidates(graph, density_ks)
    with Progress(len(candidates), "Partitions") as progress:
        for candidate in candidates:
            if len(np.unique(candidate.labels)) == candidate.k:
                best[candidate.k] = max(
                    best[candidate.k],
                    candidate,
                    key=lambda option: (
                        scorer.compute_valley_evidence(option.labels, SEARCH_Z_SCORE).score
                    ),
                )
            progress.advance()
    return list(best.values())


def _label_all_rows(
    X: Array, candidates: Sequence[Candidate], projection: Projection, nearest: Array
) -> Array:
    """Label rows by a candidate's model if it has one, and else by the nearest sampled row."""
    labelings = np.empty((len(candidates), len(X)), np.int32)
    for rows, block in projection.iterate_blocks(X):
        features = expand_features(block)
        for labels, candidate in zip(labelings, candidates, strict=True):
            if (coefficients := candidate.coefficients) is None:
                labels[rows] = candidate.labels[nearest[rows]]
            else:
                labels[rows] = (coefficients @ features[: coefficients.shape[1]]).argmax(axis=0)
    return labelings


def choose_family(
    X: Array, ks: tuple[int, ...], kmeans: Clusterer, seed: int, n_jobs: int | None
) -> FamilyChoice:
    """Choose a partition of a dense X, with one of the ascending ``ks`` clusters."""
    if ks[-1] > MAX_K:
        raise ValueError(f"clusterer='auto' requires n_clusters <= {MAX_K}; got {ks[-1]}.")
    if len(X) < 2:
        raise ValueError(f"clusterer='auto' requires n_samples >= 2; got {len(X)}.")
    X = as_floats(X, n_jobs=n_jobs)
    find_finite_max_abs(X, n_jobs=n_jobs)
    indices, nearest = draw_sample(X, seed, n_jobs) if len(X) > MAX_SAMPLE_SIZE else (None, None)
    sample = X if indices is None else X[indices]
    projection = Projection(sample, seed)
    Z = projection.transform_rows(sample)
    run_kmeans = partial(kmeans.fit_all_rows, seed=seed, n_jobs=n_jobs)
    fits, graph = MixtureFits(Z, ks, run_kmeans), build_neighbor_graph(Z)
    scorer = ValleyScorer(graph.distances, graph.list_edges())
    candidates = _find_best_candidates(fits, graph, scorer, ks)

    selected, confidence, reason = select_partition(fits, candidates, scorer, run_kmeans, n_jobs)
    if confidence == 0 and ks[0] == 1:
        selected = candidates[0]
    candidates[ks.index(selected.k)] = selected
    notes = [f"The {selected.family} family won at K={selected.k}, by {selected.method}: {reason}."]
    if confidence < MIN_CONFIDENCE:
        notes.append(f"The choice has weak support: confidence={confidence:.2f}.")
    if nearest is None:
        labelings = np.array([candidate.labels for candidate in candidates])
    else:
        labelings = _label_all_rows(X, candidates, projection, nearest)
        notes.append(f"Partitions were compared on a sample of {len(Z):,} rows.")
    return FamilyChoice(
        np.array([renumber_by_first_appearance(labels) for labels in labelings], np.int32),
        np.array(
            [scorer.compute_valley_evidence(c.labels, SEARCH_Z_SCORE).score for c in candidates]
        ),
        ks.index(selected.k),
        selected.family,
        confidence,
        tuple(notes),
    )
