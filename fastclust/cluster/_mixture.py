"""Gaussian mixtures of a few features by EM, with each step as one matrix product."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from .._typing import Array

type CovarianceType = Literal["spherical", "tied", "full"]

_MAX_ITERATIONS = {"spherical": 20, "tied": 20, "full": 60}
_TOLERANCE = 2e-4  # Of the log-likelihood per row.
_MIN_COMPONENT_ROWS = 5  # On average; fewer can be fitted with no variance.
_PRIOR_ROWS = 2  # Each covariance is shrunk toward the pooled one by this many rows.
_RELATIVE_RIDGE = 1e-3
_ABSOLUTE_RIDGE = 1e-8
_MIN_LOG_RATIO = -60.0  # Keeps responsibilities positive and normal.


def expand_features(X: Array) -> Array:
    """Return 1, the features and their products, one column for each row of X."""
    first, second = np.triu_indices(X.shape[1])
    return np.vstack([np.ones(len(X)), X.T, X.T[first] * X.T[second]])


class Mixture(NamedTuple):
    """A fit; its log densities are ``coefficients @ expand_features(X)``, up to a constant."""

    covariance_type: CovarianceType
    coefficients: Array
    statistics: Array  # The components' sums of the expanded features.
    labels: Array
    log_likelihood: float
    entropy: float  # Of the responsibilities, summed over the rows.
    parameter_count: int

    @property
    def k(self) -> int:
        return len(self.statistics)

    @property
    def is_parsimonious(self) -> bool:
        return 2 * self.parameter_count <= len(self.labels)

    @property
    def aic(self) -> float:
        """As `bic` and `icl`, on the scale of the log-likelihood: higher is better."""
        return self.log_likelihood - self.parameter_count

    @property
    def bic(self) -> float:
        return self.log_likelihood - self.parameter_count * math.log(len(self.labels)) / 2

    @property
    def icl(self) -> float:
        return self.bic - self.entropy


class MixtureFitter:
    """Fits mixtures to one centered X whose typical row has a norm near 1."""

    def __init__(self, X: Array) -> None:
        self.row_count, self.feature_count = X.shape
        self.features = expand_features(X)
        self.identity = np.eye(self.feature_count)
        self.first, self.second = np.triu_indices(self.feature_count)
        self.product_factors = np.where(self.first == self.second, -0.5, -1.0)
        self.product_indices = np.empty(self.identity.shape, np.intp)
        indices = np.arange(1 + self.feature_count, len(self.features))
        self.product_indices[self.first, self.second] = indices
        self.product_indices[self.second, self.first] = indices

    def count_parameters(self, component_count: int, covariance_type: CovarianceType) -> int:
        matrix_size = len(self.first)
        sizes = {"spherical": 1, "tied": matrix_size, "full": component_count * matrix_size}
        return int(component_count * (self.feature_count + 1) - 1 + sizes[covariance_type])

    def _compute_moments(self, statistics: Array) -> tuple[Array, Array, Array]:
        sizes, sums = statistics[:, 0], statistics[:, 1 : 1 + self.feature_count]
        means = sums / sizes[:, None]
        return sizes, means, statistics[:, self.product_indices] - sums[:, :, None] * means[:, None]

    def _pool_covariances(self, scatters: Array) -> Array:
        pooled = scatters.sum(axis=0) / self.row_count
        ridge = _RELATIVE_RIDGE * pooled.trace() / self.feature_count + _ABSOLUTE_RIDGE
        return np.asarray(pooled + ridge * self.identity)

    @staticmethod
    def _shrink_covariances(sizes: Array, scatters: Array, pooled: Array) -> Array:
        return np.asarray((scatters + _PRIOR_ROWS * pooled) / (sizes + _PRIOR_ROWS)[:, None, None])

    def _compute_coefficients(self, statistics: Array, covariance_type: CovarianceType) -> Array:
        sizes, means, scatters = self._compute_moments(statistics)
        covariances = self._pool_covariances(scatters)[None]
        if covariance_type == "full":
            # Thin components that cross have a far smaller volume than their pooled covariance.
            pooled, shrunk = covariances, self._shrink_covariances(sizes, scatters, covariances)
            log_ratios = np.linalg.slogdet(shrunk).logabsdet - np.linalg.slogdet(pooled).logabsdet
            scale = math.exp(sizes @ log_ratios / (self.row_count * self.feature_count))
            covariances = self._shrink_covariances(sizes, scatters, scale * pooled)
        elif covariance_type == "spherical":
            covariances = self.identity[None] * covariances[0].trace() / self.feature_count
        precisions = np.linalg.inv(covariances)
        linear = np.matvec(precisions, means)
        offsets = np.linalg.slogdet(covariances).logabsdet + np.vecdot(linear, means)
        coefficients = np.empty_like(statistics)
        coefficients[:, 0] = np.log(sizes / self.row_count) - offsets / 2
        coefficients[:, 1 : 1 + self.feature_count] = linear
        quadratic = precisions[:, self.first, self.second] * self.product_factors
        coefficients[:, 1 + self.feature_count :] = quadratic
        return coefficients

    def sum_statistics(self, labels: Array) -> Array:
        return np.asarray((labels == np.unique(labels)[:, None]) @ self.features.T)

    def fit_mixture(self, statistics: Array, covariance_type: CovarianceType) -> Mixture:
        """Run EM from the components that ``statistics`` describes."""
        log_likelihood = -math.inf
        for _ in range(_MAX_ITERATIONS[covariance_type]):
            coefficients = self._compute_coefficients(statistics, covariance_type)
            log_densities = coefficients @ self.features
            maxima = log_densities.max(axis=0)
            responsibilities = np.exp(np.maximum(log_densities - maxima, _MIN_LOG_RATIO))
            totals = responsibilities.sum(axis=0)
            responsibilities /= totals
            statistics = responsibilities @ self.features.T
            previous, log_likelihood = log_likelihood, float((np.log(totals) + maxima).sum())
            if log_likelihood - previous < _TOLERANCE * self.row_count:
                break
        return Mixture(
            covariance_type,
            coefficients,
            statistics,
            log_densities.argmax(axis=0),
            log_likelihood,
            -float((responsibilities * np.log(responsibilities)).sum()),
            self.count_parameters(len(statistics), covariance_type),
        )

    def merge_components(self, statistics: Array) -> Array:
        """Merge the two components whose union loses the least classification likelihood."""
        pooled = self._pool_covariances(self._compute_moments(statistics)[2])

        def compute_costs(statistics: Array) -> Array:
            sizes, _, scatters = self._compute_moments(statistics)
            covariances = self._shrink_covariances(sizes, scatters, pooled)
            return np.asarray(
                sizes * (np.linalg.slogdet(covariances).logabsdet / 2 - np.log(sizes))
            )

        first, second = np.triu_indices(len(statistics), 1)
        costs, unions = compute_costs(statistics), statistics[first] + statistics[second]
        best = np.argmin(compute_costs(unions) - costs[first] - costs[second])
        return np.vstack([np.delete(statistics, [first[best], second[best]], axis=0), unions[best]])


def fit_mixtures(X: Array, initial_labelings: Iterable[Array]) -> list[Mixture]:
    """Fit each covariance type from each labeling; the labelings go from many clusters to few.

    Full covariances also start from the previous fit with one pair merged, which finds
    crossing and nested components that no centroid partition starts near.
    """
    fitter, mixtures = MixtureFitter(X), []
    max_parameter_count = 2 * len(X)
    previous: Mixture | None = None
    for labels in initial_labelings:
        statistics = fitter.sum_statistics(labels)
        component_count = len(statistics)
        if component_count > max(2, len(X) // _MIN_COMPONENT_ROWS):
            continue
        mixtures.append(fitter.fit_mixture(statistics, "spherical"))
        if fitter.count_parameters(component_count, "tied") <= max_parameter_count:
            mixtures.append(fitter.fit_mixture(statistics, "tied"))
        if fitter.count_parameters(component_count, "full") > max_parameter_count:
            continue
        starts = [statistics]
        if previous and previous.k == component_count + 1:
            starts.append(fitter.merge_components(previous.statistics))
        fits = [fitter.fit_mixture(start, "full") for start in starts]
        previous = max(fits, key=lambda mixture: mixture.log_likelihood)
        mixtures.append(previous)
    return mixtures
