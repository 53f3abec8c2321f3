"""The metrics that have kernels, one `MetricSpec` each, and their lookup by name."""

import math
from numbers import Real
from typing import Any

import numpy as np

from .. import _sklearn
from ..kernels.distances import metrics
from ..kernels.distances.missing import NanCorrelation
from . import missing, preprocessing
from .spec import MetricSpec, Options


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_not_none(value: Any) -> bool:
    return value is not None


_MINKOWSKI_EQUIVALENTS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}

METRIC_SPECS = (
    MetricSpec(
        "euclidean",
        metrics.Euclidean(),
        preprocessing.preprocess_euclidean,
        aliases=("l2",),
        options={"squared": _is_bool},
        find_equivalent=lambda options: "sqeuclidean" if options.get("squared") else None,
        keeps_float32=True,
        accepts_sparse=True,
        min_packed_features=16,
        has_device_kernels=True,
        norm_order=2,
        sparse_tile=metrics.Euclidean(),
        is_euclidean=True,
    ),
    MetricSpec(
        "sqeuclidean",
        metrics.SquaredEuclidean(),
        preprocessing.preprocess_norm,
        norm_order=2,
        degree=2,
        sparse_tile=metrics.SquaredEuclidean(),
        centroid_factor=1.0,
        has_device_kernels=True,
    ),
    MetricSpec(
        "manhattan",
        metrics.Manhattan(),
        preprocessing.preprocess_norm,
        aliases=("l1", "cityblock"),
        accepts_sparse=True,
        norm_order=1,
        has_device_kernels=True,
        sparse_tile=metrics.SquaredEuclidean(),
    ),
    MetricSpec(
        "chebyshev", metrics.Chebyshev(), preprocessing.preprocess_norm, norm_order=math.inf
    ),
    MetricSpec(
        "minkowski",
        metrics.Minkowski(3.0),
        preprocessing.preprocess_minkowski,
        options={"p": lambda p: isinstance(p, Real) and float(p) > 0},
        find_equivalent=lambda options: _MINKOWSKI_EQUIVALENTS.get(options.get("p", 2)),
        feature_cost=12,
        warmup_options={"p": 3},
    ),
    MetricSpec(
        "cosine",
        metrics.UnitCosine(),
        preprocessing.preprocess_angular,
        keeps_float32=True,
        argmin_keeps_float32=True,
        accepts_sparse=True,
        is_angular=True,
        sparse_tile=metrics.UnitCosine(),
        centroid_factor=0.5,
        has_device_kernels=True,
    ),
    MetricSpec(
        "correlation",
        metrics.UnitCosine(),
        preprocessing.preprocess_angular,
        is_correlation=True,
        is_angular=True,
        centroid_factor=0.5,
        warmup_features=(2, 32),
    ),
    MetricSpec(
        "spearman",
        metrics.UnitCosine(),
        preprocessing.preprocess_angular,
        is_in_sklearn=False,
        is_correlation=True,
        is_angular=True,
        ranks_rows=True,
        centroid_factor=0.5,
        warmup_features=(2, 32),
    ),
    MetricSpec(
        "seuclidean",
        metrics.Euclidean(),
        preprocessing.preprocess_whitened,
        options={"V": _is_not_none},
        fitted_option="V",
        is_streamable=False,
        norm_order=2,
        is_euclidean=True,
    ),
    MetricSpec(
        "mahalanobis",
        metrics.Euclidean(),
        preprocessing.preprocess_whitened,
        options={"VI": _is_not_none},
        fitted_option="VI",
        is_streamable=False,
        norm_order=2,
        is_euclidean=True,
    ),
    MetricSpec(
        "canberra",
        metrics.Canberra(),
        preprocessing.preprocess_scale_invariant,
        degree=0,
        feature_cost=8,
    ),
    MetricSpec(
        "braycurtis",
        metrics.BrayCurtis(math.nan),
        preprocessing.preprocess_scale_invariant,
        is_discrete=True,
        degree=0,
        defined_tile=metrics.BrayCurtis(0.0),
    ),
    MetricSpec(
        "hamming",
        metrics.Hamming(),
        preprocessing.preprocess_hamming,
        is_discrete=True,
        min_packed_features=1,
    ),
    MetricSpec(
        "jaccard",
        metrics.PackedJaccard(),
        preprocessing.preprocess_jaccard,
        is_discrete=True,
        is_streamable=False,  # Its conversion warning is issued once.
    ),
    MetricSpec(
        "haversine",
        metrics.Haversine(),
        preprocessing.preprocess_haversine,
        feature_cost=12,
        warmup_features=(2,),
    ),
    MetricSpec(
        "nan_euclidean",
        metrics.NanEuclidean(False, math.nan),
        missing.preprocess_nan_euclidean,
        options={
            "squared": _is_bool,
            "copy": _is_bool,
            "missing_values": lambda value: isinstance(value, Real),
        },
        keeps_float32=True,
        argmin_keeps_float32=True,
        allows_nan=True,
    ),
    MetricSpec(
        "nan_correlation",
        NanCorrelation(math.nan),
        missing.preprocess_nan_correlation,
        is_in_sklearn=False,
        allows_nan=True,
        has_centroids=False,
        feature_cost=4,
        warmup_features=(32,),
    ),
    MetricSpec(
        "gower",
        encoded_name="encoded_gower",
        is_in_sklearn=False,
        allows_nan=True,
        has_centroids=False,
    ),
    MetricSpec(
        "encoded_gower",
        preprocess=missing.preprocess_encoded_gower,
        is_public=False,
        is_discrete=True,
        is_in_sklearn=False,
        allows_nan=True,
        has_centroids=False,
        feature_cost=2,
    ),
)
SPECS_BY_NAME = {name: spec for spec in METRIC_SPECS for name in (spec.name, *spec.aliases)}
_ARGMIN_ALIASES = "p", "infinity"  # Only scikit-learn's argmin functions accept these.


def get_metric_spec(metric: Any, options: Options | None = None) -> MetricSpec | None:
    """The row for a metric's name or alias; None if no kernel takes it with ``options``."""
    spec = SPECS_BY_NAME.get(metric) if isinstance(metric, str) else None
    if spec is None or not options:
        return spec
    is_valid = all(key in spec.options and spec.options[key](options[key]) for key in options)
    return spec if is_valid else None


def resolve_metric_name(metric: Any, options: Options) -> str | None:
    """The name in `get_metric_spec`'s row."""
    spec = get_metric_spec(metric, options)
    return spec.name if spec else None


def simplify_spec(spec: MetricSpec, options: Options) -> MetricSpec:
    """The row that gives the same distances without ``options``, if there is one."""
    name = spec.find_equivalent(options) if spec.find_equivalent else None
    return SPECS_BY_NAME[name] if name else spec


def list_metric_names() -> list[str]:
    """Every name that a caller may pass, ours and scikit-learn's."""
    names = (name for name, spec in SPECS_BY_NAME.items() if spec.is_public)
    return sorted({*_sklearn.VALID_METRICS, *names, "precomputed"})


def check_metric_name(metric: Any, options: Options | None = None) -> None:
    """Raise for a string that names no metric of ours or of scikit-learn's."""
    if spec := get_metric_spec(metric):
        if options and not spec.is_in_sklearn:
            raise TypeError(f"The metric takes no options; got {sorted(options)}.")
        return
    if not isinstance(metric, str):
        return
    names = list_metric_names()
    if metric not in (*names, *_ARGMIN_ALIASES):
        hint = " For 1 - Pearson's r, use 'correlation'." if "pearson" in metric.lower() else ""
        raise _sklearn.InvalidParameterError(
            f"The 'metric' parameter must be a callable or a str among {names}. "
            f"Got {metric!r} instead.{hint}"
        )


def is_precomputed(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "precomputed"


def has_centroids(metric: Any) -> bool:
    """Whether the X that goes with ``metric`` holds features that can be averaged."""
    spec = get_metric_spec(metric)
    return spec.has_centroids if spec else not is_precomputed(metric)


def is_plain_euclidean(metric: Any) -> bool:
    return resolve_metric_name(metric, {}) == "euclidean"


def is_correlation(metric: Any) -> bool:
    spec = get_metric_spec(metric)
    return spec is not None and spec.is_correlation


def allows_nan(metric: Any) -> bool:
    spec = get_metric_spec(metric)
    return spec is not None and spec.allows_nan
