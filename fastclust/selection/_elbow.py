"""The elbow of the inertia curve."""

import numpy as np

from .._typing import Array


def compute_elbow_scores(ks: Array, log_inertias: Array) -> Array:
    """How far each value lies under the chord between the ends, as a fraction of its drop.

    Without the logarithm, the first splits of distant groups would hide every later one.
    """
    if (is_zero := np.isneginf(log_inertias)).any():
        return is_zero.astype(np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):  # A constant curve has no elbow.
        drops = (log_inertias[0] - log_inertias) / (log_inertias[0] - log_inertias[-1])
    return np.asarray(drops - (ks - ks[0]) / (ks[-1] - ks[0]))
