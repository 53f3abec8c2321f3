"""The score by which a parameter search ranks one labeling, with noise rows accounted for."""

import math
from typing import Any

import numpy as np

from .._typing import Array
from .._validation.labels import as_partition
from ._evaluate import compute_noise_fraction, evaluate, read_label_column
from ._held_out import HeldOutDistances
from ._score_specs import ScoreName, ScoreSpec, get_score_spec


def penalize_noise(spec: ScoreSpec, score: float, noise_fraction: float) -> float:
    """Adjust a score of the rows that are not noise, and sign it so that higher is better."""
    if spec.noise_policy == "none":
        return spec.sign * score
    included_fraction = 1 - noise_fraction
    # No factor offsets a limit value.
    is_at_limit = score == (math.inf if spec.sign > 0 else 0)
    is_unbounded = is_at_limit or spec.noise_policy == "scale_or_reject"
    if included_fraction == 0 or (is_unbounded and included_fraction < 0.5):
        return math.nan
    return score * included_fraction if spec.sign > 0 else -score / included_fraction


def compute_held_out_score(
    name: str,
    distances: Array,
    labels: Array,
    train_labels: Array,
    sample_weight: Any = None,
    noise_label: Any = None,
) -> float:
    """The search score of test rows, from their distances to the training rows."""
    spec = get_score_spec(name)
    test_count, train_count = distances.shape
    if spec.compute_held_out is None:
        raise ValueError(
            f"With metric='precomputed', the score {name!r} requires a square matrix; got "
            f"distances from {test_count} test rows to {train_count} training rows."
        )
    all_labels = np.concatenate([labels, train_labels])
    all_codes = as_partition(all_labels, len(all_labels), None, noise_label).codes
    codes, train_codes = all_codes[:test_count], all_codes[test_count:]
    partition = as_partition(codes, test_count, sample_weight, noise_label=-1)
    cluster_count = len(np.unique(train_codes[train_codes >= 0]))
    if not (1 < cluster_count < train_count and partition.n_included):
        return math.nan
    score = spec.compute_held_out(HeldOutDistances(distances, codes, train_codes, partition))
    return penalize_noise(spec, score, compute_noise_fraction(partition))


def compute_search_score(
    name: ScoreName,
    X: Any,
    labels: Any,
    *,
    labels_true: Any = None,
    sample_weight: Any = None,
    noise_label: Any = None,
    **options: Any,
) -> float:
    """A score of `evaluate` for which higher is better and discarding most rows never wins.

    A noise row is a singleton in label scores, and `penalize_noise` adjusts the others. For
    the silhouette, that equals a value of 0 for each noise row.
    """
    spec = get_score_spec(name)
    if spec.requires == "labels_true":
        X = None
        if noise_label is not None and labels_true is not None:
            labels = read_label_column(labels)
            codes = as_partition(labels, len(labels), None, noise_label).codes
            labels_true = as_partition(labels_true, len(codes), None, noise_label).codes
            noise_label = -1
            labels = codes
            if spec.noise_policy == "singletons":
                labels = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    table = evaluate(
        X,
        {name: labels},
        labels_true=labels_true,
        scores=[name],
        sample_weight=sample_weight,
        noise_label=noise_label,
        **options,
    )
    noise_fraction = 0.0 if noise_label is None else float(table["noise_fraction"][0])
    return penalize_noise(spec, float(table[name][0]), noise_fraction)
