"""What the c-means estimators share."""

import math
from contextlib import nullcontext
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import pdist, squareform
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import metrics
from .._config import check_setting, force_cpu
from .._execution.chunked import Chunk, ChunkedArray
from .._execution.limits import require_memory
from .._execution.steps import finish_steps
from .._execution.threads import reuse_thread_pool
from .._results import Axis, FrameMixin, read_sample_names
from .._sklearn import Interval, StrOptions, check_estimator_parameters, wrap_output
from .._typing import Array, RandomStateLike
from .._validation.arrays import (
    as_matrix,
    as_readonly_array,
    broadcast_weights,
    find_finite_max_abs,
)
from .._validation.conversion import report_nonfinite_columns
from .._validation.parameters import draw_seed
from .._warnings import warn_caller
from ..kernels.cmeans.iteration import Rule, weigh_regions
from ._fuzzifier import (
    MAX_NARROW_FEATURES,
    compute_spectrum,
    select_fuzzifier,
    select_separating_fuzzifier,
    select_separating_ratio,
)
from ._passes import (
    compute_assignments,
    compute_cluster_totals,
    compute_objective,
    compute_regions,
    sum_costs,
)
from ._rows import as_chunked_rows, sample_rows
from ._scaling import AffineScaler, DataScale, fit_scaler, summarize_finite_rows
from ._starts import StoppingCriteria, fit_best_start, seed_starts

# Of the data's spread for centers, and of the largest for memberships.
_COINCIDENCE_TOLERANCE = 0.02
_MIN_CRISPNESS = 0.15  # The mean largest membership, from 0 at 1 / c to 1 at 1.
_MEMBERSHIP_SAMPLE_SIZE = 128
_MAX_WEIGHT_RANGE = 2.0**500


def _set_weights(rows: ChunkedArray, sample_weight: Any) -> float:
    """Give the rows weights that neither overflow nor underflow, and return their divisor."""
    weights = broadcast_weights(sample_weight, rows.shape[0])
    if weights is None:
        return 1.0
    divisor, min_weight = float(weights.max()), float(weights[weights > 0].min())
    if min_weight < divisor / _MAX_WEIGHT_RANGE:
        divisor = math.sqrt(divisor) * math.sqrt(min_weight)
    rows.weights = as_readonly_array(weights / divisor)
    return divisor


def _unscale_cost(cost: float, scaler: AffineScaler, weight_scale: float) -> float:
    mantissa, exponent = math.frexp(weight_scale)
    with np.errstate(over="ignore"):
        return float(np.ldexp(cost * mantissa, exponent + 2 * scaler.exponent))


@force_cpu
def _fill_distances(chunk: Chunk, centers: Array, out: Array) -> None:
    out[:] = metrics.pairwise_distances(chunk.X, centers, n_jobs=1)


class BaseCMeans(
    FrameMixin,
    AutoRequestMixin,  # type: ignore[misc]
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """A subclass gives its parameters and the `_create_rule` that they define."""

    n_clusters: int
    init: Literal["k-means++"] | ArrayLike
    n_init: int
    max_iter: int
    tol: float
    random_state: RandomStateLike
    n_jobs: int | None

    cluster_centers_: NDArray[np.floating]
    labels_: NDArray[np.int32]
    membership_: NDArray[np.floating]  # Like each result of n_clusters columns, lazy for Dask X.
    m_: float
    objective_: float
    n_iter_: int
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "labels_": ("sample",),
        "membership_": ("sample", "cluster"),
        "cluster_centers_": ("cluster", "feature"),
    }
    _fuzziness_parameter = "m"
    _mask_count = 0  # Boolean attributes of shape (n_samples, n_clusters).

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions({"k-means++"}), "array-like"],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
    }

    @classmethod
    @cache
    def _get_param_names(cls) -> Any:
        # Reading the signature anew is a tenth of a small fit.
        return super()._get_param_names()

    def _get_axis_names(self, axis: Axis) -> tuple[Array | None, tuple[Any, ...]]:
        if axis == "sample":
            return getattr(self, "_sample_axis", (None, ()))
        if axis == "cluster":
            return np.arange(len(self.cluster_centers_)), (axis,)
        return super()._get_axis_names(axis)

    def _create_rule(self) -> Rule:
        raise NotImplementedError

    def _resolve_parameters(self, rows: ChunkedArray) -> None:
        """Set the fitted values of the parameters that may be "auto"."""
        if self.m == "auto":
            self.m_ = select_fuzzifier(compute_spectrum(rows), int(self.n_clusters))
        else:
            self.m_ = float(self.m)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Models saved before the "auto" values existed were fitted with the parameter itself.
        name = self._fuzziness_parameter
        if "cluster_centers_" in state and f"{name}_" not in state:
            setattr(self, f"{name}_", float(state[name]))

    def _set_region_attributes(self, rows: ChunkedArray, centers: Array, membership: Any) -> None:
        """Set the fitted attributes of a subclass."""

    def _read_rows(self, X: Any, n_clusters: int, *, reset: bool) -> ChunkedArray:
        check_setting("n_jobs", self.n_jobs)
        rows = as_chunked_rows(X, n_clusters, self.n_jobs)
        if not hasattr(X, "columns"):
            X = np.broadcast_to(0.0, rows.shape)
        elif not rows.is_local:
            X = X._meta  # An empty pandas frame: scikit-learn reads no names from Dask's.
        validate_data(self, X, reset=reset, skip_check_array=True)
        return rows

    def _create_starts(self, rows: ChunkedArray, scaler: AffineScaler) -> list[Array]:
        if isinstance(self.init, str):
            seed = draw_seed(self.random_state)
            return seed_starts(rows, int(self.n_clusters), self.n_init, seed)
        centers, expected = as_matrix(self.init, "init"), (self.n_clusters, rows.shape[1])
        if centers.shape != expected:
            raise ValueError(
                f"The shape of the initial centers {centers.shape} does not match "
                f"(n_clusters, n_features) = {expected}."
            )
        find_finite_max_abs(centers, "init")
        return [scaler.transform(centers)]

    @report_nonfinite_columns
    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array-like or Dask array of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of w counts the row w times, and 0 leaves it out of the fit.

        Returns
        -------
        self
        """
        check_estimator_parameters(self)
        c = int(self.n_clusters)
        rows = self._read_rows(X, c, reset=True)
        if rows.shape[0] < c:
            raise ValueError(f"n_samples={rows.shape[0]} should be >= n_clusters={c}.")
        if rows.is_local:
            require_memory(
                rows.shape[0] * c * (rows.dtype.itemsize + self._mask_count),
                f"The result for n_samples={rows.shape[0]:,} and n_clusters={c:,}",
            )
        with reuse_thread_pool(self.n_jobs) if rows.chunk_count > 1 else nullcontext():
            self._fit_rows(rows, sample_weight)
        sample_axis = read_sample_names(X)
        if sample_axis[0] is not None:
            self._sample_axis = sample_axis
        elif hasattr(self, "_sample_axis"):
            del self._sample_axis
        return self

    def _fit_rows(self, rows: ChunkedArray, sample_weight: Any) -> None:
        c = int(self.n_clusters)
        weight_scale, dtype = _set_weights(rows, sample_weight), rows.dtype
        # Memberships near 1 / c, raised to a large m, would underflow in float32.
        m = getattr(self, "m", "auto")
        is_dtype_sufficient = (2 if m == "auto" else float(m)) * math.log2(c) < 64
        rows, scaler, data_scale = fit_scaler(
            rows, dtype if is_dtype_sufficient else np.dtype(np.float64)
        )
        self._resolve_parameters(rows)
        rule = self._create_rule()
        criteria = StoppingCriteria.from_tolerance(self.max_iter, self.tol, data_scale)
        starts = self._create_starts(rows, scaler)
        best = finish_steps(fit_best_start(rule, rows, starts, criteria, type(self).__name__))

        self.cluster_centers_ = scaler.inverse_transform(best.centers).astype(dtype, copy=False)
        self._origin, self._exponent = scaler
        self.n_iter_, self._n_features_out = best.n_iter, c
        # The rounded centers make the training rows agree with `predict`.
        centers = scaler.transform(self.cluster_centers_)
        labels, costs, membership = compute_assignments(rule, rows, centers, with_memberships=True)
        if not rows.is_local:  # Memberships stay lazy, so labels are computed alone.
            labels, costs, _ = compute_assignments(rule, rows, centers)
        self.labels_, costs = rows.gather(labels, costs)
        self.membership_ = membership.astype(dtype, copy=False)
        self.objective_ = _unscale_cost(sum_costs(costs, rows.weights), scaler, weight_scale)
        self._set_region_attributes(rows, centers, membership)
        if self.tol and not best.converged:
            message = (
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations "
                f"(tol={self.tol}). Increase max_iter or tol."
            )
            warn_caller(message, ConvergenceWarning)
        if getattr(self, self._fuzziness_parameter) != "auto":
            self._warn_of_merged_centers(rows, centers, data_scale)

    def _find_merged_centers(
        self, rows: ChunkedArray, centers: Array, data_scale: DataScale
    ) -> tuple[int, ...]:
        """The indices of two clusters that share a center and their memberships, if any do."""
        separations = pdist(centers, "sqeuclidean")
        if not separations.min(initial=np.inf) < _COINCIDENCE_TOLERANCE**2 * data_scale.variance:
            return ()
        # Close centers may still be distinct clusters, so their memberships decide.
        closest = squareform(separations == separations.min())
        j, k = map(int, np.unravel_index(closest.argmax(), closest.shape))
        first, second = rows.gather(self.membership_[:, j], self.membership_[:, k])
        return (
            (j, k)
            if np.abs(first - second).max() <= 5 * _COINCIDENCE_TOLERANCE * first.max()
            else ()
        )

    def _has_uniform_memberships(self, rows: ChunkedArray, centers: Array) -> bool:
        """Whether a sample's memberships are near 1 / c, which is how the rough rules collapse."""
        c = len(centers)
        if rows.shape[1] <= MAX_NARROW_FEATURES or c == 1:
            return False
        X, weights = sample_rows(rows, _MEMBERSHIP_SAMPLE_SIZE)
        membership = compute_assignments(
            self._create_rule(), as_chunked_rows(X, c, 1), centers, with_memberships=True
        )[2]
        largest = np.average(membership.max(axis=1), weights=weights)
        return bool(largest * c - 1 < _MIN_CRISPNESS * (c - 1))

    def _warn_of_merged_centers(
        self, rows: ChunkedArray, centers: Array, data_scale: DataScale
    ) -> None:
        merged = self._find_merged_centers(rows, centers, data_scale)
        if not (merged or self._has_uniform_memberships(rows, centers)):
            return
        name = self._fuzziness_parameter
        select_value = select_separating_fuzzifier if name == "m" else select_separating_ratio
        value, suggested = getattr(self, name), select_value(compute_spectrum(rows), len(centers))
        if merged:
            problem = f"The centers of clusters {merged[0]} and {merged[1]} have merged"
        elif suggested < value and data_scale.variance:
            problem = "The clusters have merged: memberships are nearly uniform"
        else:
            return
        remedy = f"a lower {name}, such as {suggested:g}" if suggested < value else "fewer clusters"
        warn_caller(
            f"{problem} with {name}={value} and n_clusters={len(centers)}. "
            f"Use {name}='auto' or {remedy}.",
            ConvergenceWarning,
        )

    def _read_new_rows(self, X: Any) -> ChunkedArray:
        check_is_fitted(self)
        rows = self._read_rows(X, len(self.cluster_centers_), reset=False)
        summarize_finite_rows(rows)
        return rows

    def _scale_new_rows(self, X: Any) -> tuple[ChunkedArray, Array]:
        """New rows and the centers, in the coordinates of the fit."""
        rows = self._read_new_rows(X)
        scaler = AffineScaler(
            self._origin.astype(np.result_type(self._origin, rows.dtype)), self._exponent
        )
        return scaler.transform_rows(rows), scaler.transform(self.cluster_centers_)

    @report_nonfinite_columns
    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """The nearest center to each row of X, as an array of shape (n_samples,)."""
        rows, centers = self._scale_new_rows(X)
        return rows.gather(compute_assignments(self._create_rule(), rows, centers)[0])[0]

    @report_nonfinite_columns
    def predict_proba(self, X: ArrayLike) -> NDArray[np.floating]:
        """Memberships of shape (n_samples, n_clusters). Each row sums to 1.

        ``set_output(transform=...)`` selects their container, as for `transform`.
        """
        rows, centers = self._scale_new_rows(X)
        rule = self._create_rule()
        membership = compute_assignments(rule, rows, centers, with_memberships=True)[2]
        if self._origin.dtype != self.cluster_centers_.dtype:
            membership = membership.astype(self.cluster_centers_.dtype)
        output: NDArray[np.floating] = wrap_output("transform", membership, X, self)
        return output

    @report_nonfinite_columns
    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """Euclidean distances to the centers, of shape (n_samples, n_clusters)."""
        rows, centers = self._read_new_rows(X), self.cluster_centers_
        return rows.fill(_fill_distances, [((len(centers),), rows.dtype)], centers)[0]

    @report_nonfinite_columns
    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The negative of the objective on X, as ``objective_`` defines it."""
        rows, centers = self._scale_new_rows(X)
        weight_scale = _set_weights(rows, sample_weight)
        scaler = AffineScaler(self._origin, self._exponent)
        cost = compute_objective(self._create_rule(), rows, centers)
        if not math.isfinite(cost):  # A row is too distant for the scale of the fit.
            rows = self._read_new_rows(X)
            _set_weights(rows, sample_weight)
            rows, scaler, _ = fit_scaler(rows, np.dtype(np.float64))
            cost = compute_objective(
                self._create_rule(), rows, scaler.transform(self.cluster_centers_)
            )
        return -_unscale_cost(cost, scaler, weight_scale)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class BaseRoughCMeans(BaseCMeans):
    """Adds lower approximations and boundaries."""

    lower_: NDArray[np.bool_]
    boundary_: NDArray[np.bool_]
    weights_: NDArray[np.float64]
    roughness_: NDArray[np.float64]

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        **BaseCMeans._frame_axes,
        "lower_": ("sample", "cluster"),
        "boundary_": ("sample", "cluster"),
    }
    _mask_count = 2

    def _set_region_attributes(self, rows: ChunkedArray, centers: Array, membership: Any) -> None:
        rule = self._create_rule()
        totals, self._limits = compute_cluster_totals(rule, rows, centers)
        self.weights_, self.roughness_ = weigh_regions(totals, rule.weight)
        self.lower_, self.boundary_ = compute_regions(rule, rows, centers, self._limits, membership)

    @report_nonfinite_columns
    def predict_regions(self, X: ArrayLike) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Assign new rows to regions by the fitted centers and thresholds.

        Parameters
        ----------
        X : array-like or Dask array of shape (n_samples, n_features)

        Returns
        -------
        lower, boundary : bool arrays of shape (n_samples, n_clusters)
        """
        rows, centers = self._scale_new_rows(X)
        return compute_regions(self._create_rule(), rows, centers, self._limits)
