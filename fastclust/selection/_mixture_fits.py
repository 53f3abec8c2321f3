"""Whether Gaussian mixtures describe clusters, or only cover another shape with pieces."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import entr

from .._typing import Array
from ..cluster._mixture import Mixture, fit_mixtures

type KMeansFunction = Callable[[Array, tuple[int, ...]], Array]

# A piece cut from a band or ring is uniform along it, with kurtosis 1.8. A Gaussian has 3.
_FLAT_KURTOSIS_LIMIT = 2.4
_PEAKED_KURTOSIS = 2.8
_MIN_KURTOSIS_ROWS = 6
_MIN_PEAKED_ROWS = 30  # Per component, on average. The kurtosis of fewer is too noisy alone.


def _compute_axial_kurtosis(X: Array, labels: Array) -> float:
    """Return the geometric mean over rows of the kurtosis along their cluster's longest axis."""
    log_sum, row_count = 0.0, 0
    for label in np.unique(labels):
        members = X[labels == label]
        if len(members) >= _MIN_KURTOSIS_ROWS and np.ptp(members, axis=0).any():
            positions = np.linalg.svd(members - members.mean(axis=0), full_matrices=False).U[:, 0]
            log_sum += len(members) * np.log(len(members) * (positions**4).sum())
            row_count += len(members)
    return float(np.exp(log_sum / row_count)) if row_count else 0.0


class MixtureFits:
    """Mixtures of X at each K, started from k-means.

    One component is also fitted to test for any structure, and two more than ``ks`` to test
    the fit. ``eligible`` has the mixtures that label a K of ``ks``, other than 1.
    """

    def __init__(self, X: Array, ks: Sequence[int], run_kmeans: KMeansFunction) -> None:
        fitted_ks = tuple(k for k in sorted({1, *ks, ks[-1] + 1, ks[-1] + 2}) if k <= len(X))
        self.X = X
        self.kmeans_labels = dict(zip(fitted_ks, run_kmeans(X, fitted_ks), strict=True))
        self.mixtures = fit_mixtures(X, reversed(self.kmeans_labels.values()))
        self.eligible = [
            mixture
            for mixture in self.mixtures
            if mixture.k in ks and 1 < mixture.k == len(np.unique(mixture.labels))
        ]
        self.best_icl = max(self.eligible, key=lambda mixture: mixture.icl, default=None)
        self.best_bic = max(self.eligible, key=lambda mixture: mixture.bic, default=None)

    def is_close_fit(self, mixture: Mixture) -> bool:
        """Whether its components are not flat, and even AIC's light penalty finds no better."""
        return bool(
            max(other.aic for other in self.mixtures) - mixture.aic <= np.log(len(self.X))
            and _compute_axial_kurtosis(self.X, mixture.labels) > _FLAT_KURTOSIS_LIMIT
        )

    def is_peaked(self, labels: Array) -> bool:
        return (
            len(self.X) >= _MIN_PEAKED_ROWS * len(np.unique(labels))
            and _compute_axial_kurtosis(self.X, labels) > _PEAKED_KURTOSIS
        )

    def compute_confidence(self, mixture: Mixture) -> float:
        """Return the fraction of the labels' entropy that the rows' positions resolve.

        It is 0 if one Gaussian has the better BIC.
        """
        if any(other.k == 1 and other.bic >= mixture.bic for other in self.mixtures):
            return 0.0
        label_entropy = len(self.X) * entr(mixture.statistics[:, 0] / len(self.X)).sum()
        return float(1 - mixture.entropy / label_entropy)
