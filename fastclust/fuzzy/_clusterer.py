"""c-means with default parameters as a `Clusterer`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._execution.steps import Steps
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..cluster._base import PreparedData
from ..cluster._distances import check_euclidean_metric
from ..cluster._kmeans_clusterer import CentroidClusterer
from ..cluster._sklearn import SklearnClusterer
from ..kernels.cmeans.iteration import FuzzyRule, MarginRule
from ..kernels.cmeans.thresholds import ADAPTIVE
from ._estimators import FuzzyCMeans, RoughFuzzyCMeans
from ._fuzzifier import compute_spectrum, select_separating_fuzzifier
from ._passes import compute_assignments
from ._rows import as_chunked_rows
from ._scaling import fit_scaler
from ._starts import MAX_ITER, TOL, StoppingCriteria, fit_best_start, seed_starts


def run_cmeans(
    is_rough: bool, X: Array, ks: tuple[int, ...], n_init: int, seed: int, labels: Array
) -> Steps[None]:
    """Fill each row of ``labels`` with the best of ``n_init`` fits for its K, on this thread."""
    rows, _, data_scale = fit_scaler(as_chunked_rows(X, ks[-1], 1), X.dtype)
    spectrum = compute_spectrum(rows)
    criteria = StoppingCriteria.from_tolerance(MAX_ITER, TOL, data_scale)
    # The first k centers of a seeding are the seeding for k.
    starts = seed_starts(rows, ks[-1], n_init, seed)
    for k_index, k in enumerate(ks):
        # Only labels are needed, so the centers stay apart on noise too.
        m = select_separating_fuzzifier(spectrum, k)
        rule = MarginRule(m, ADAPTIVE, False, ADAPTIVE) if is_rough else FuzzyRule(m)
        best = yield from fit_best_start(rule, rows, [start[:k] for start in starts], criteria)
        labels[k_index] = compute_assignments(rule, rows, best.centers)[0]


@dataclass(frozen=True)
class CMeansClusterer(CentroidClusterer):
    is_rough: bool = False

    def __post_init__(self) -> None:
        check_euclidean_metric(self.metric, "c-means")

    def fit_rows(
        self,
        data: PreparedData,
        rows: Array,
        features: Array | None,
        ks: tuple[int, ...],
        seed: int,
        n_jobs: int | None,
    ) -> Steps[Array]:
        X = as_readonly_array(data.values[rows if features is None else np.ix_(rows, features)])
        labels = np.empty((len(ks), len(rows)), np.int32)
        yield from run_cmeans(self.is_rough, X, ks, self.n_init, seed, labels)
        return labels

    def fit_all_rows(self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None) -> Array:
        return self.fit_prototypes(X, ks, seed, n_jobs)[0]

    def fit_prototypes(
        self, X: Any, ks: tuple[int, ...], seed: int, n_jobs: int | None
    ) -> tuple[Array, dict[int, Any]]:
        """Use the estimator. Unlike `fit_rows`, it shares one fit among threads."""
        estimator_type = RoughFuzzyCMeans if self.is_rough else FuzzyCMeans
        estimator = estimator_type(n_init=self.n_init, n_jobs=n_jobs)
        return SklearnClusterer(estimator, copies_input=False).fit_prototypes(X, ks, seed, n_jobs)
