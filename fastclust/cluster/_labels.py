"""The integer encoding of a clusterer's labels."""

from typing import Any

import numpy as np

from .._typing import Array
from .._validation.labels import encode_labels
from ..kernels.consensus.label_bits import NOISE


def get_label_dtype(n_labels: int) -> type[np.signedinteger[Any]]:
    return np.int8 if n_labels <= 128 else np.int32


def encode_resample_labels(labels: Any) -> Array:
    """Labels numbered consecutively from 0. Noise stays -1."""
    codes, classes = encode_labels(labels, "labelings")
    clustered = classes != NOISE
    if clustered.all():
        return codes
    return np.asarray(np.where(clustered, clustered.cumsum() - 1, NOISE)[codes])


def renumber_by_first_appearance(labels: Array) -> Array:
    """Number clusters from 0 by their first rows, so that equal partitions have equal labels.

    Noise stays -1.
    """
    labels = labels.astype(np.intp, copy=False)
    first_indices = np.full(labels.max() + 2, len(labels))
    np.minimum.at(first_indices, labels, np.arange(len(labels)))
    return np.append(first_indices[:-1].argsort().argsort(), NOISE)[labels]
