"""The c-means estimators."""

from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._execution.chunked import ChunkedArray
from .._sklearn import Interval, StrOptions
from .._typing import RandomStateLike
from ..kernels.cmeans.iteration import FuzzyRule, MarginRule, RoughRule, Rule
from ..kernels.cmeans.thresholds import ADAPTIVE, MEAN
from ._base import BaseCMeans, BaseRoughCMeans
from ._fuzzifier import compute_spectrum, select_distance_ratio
from ._passes import ShadowedRule
from ._starts import MAX_ITER, TOL

_FUZZIFIER = [StrOptions({"auto"}), Interval(Real, 1, None, closed="neither")]
_WEIGHT = Interval(Real, 0.5, 1, closed="right")


def _encode_option(value: float | str) -> float:
    return {"adaptive": ADAPTIVE, "mean": MEAN}[value] if isinstance(value, str) else float(value)


class FuzzyCMeans(BaseCMeans):
    """Fuzzy c-means (Bezdek): centers are means weighted by memberships raised to ``m``.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        The fuzzifier, above 1. Near 1 memberships are hard. "auto" is 2 for data of few
        dimensions, and lower for more, where 2 would merge the centers.
    init : "k-means++" or array-like of shape (n_clusters, n_features), default="k-means++"
        An array is the only start.
    n_init : int, default=5
        Seeded starts, of which the one with the least ``objective_`` is kept.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop once no center moves by more than ``tol`` times the square root of the total
        variance, or the centers return that near to a recent state. 0 runs exactly
        ``max_iter`` iterations.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int, optional
        Threads; None uses the available cores. Results do not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The nearest center.
    membership_ : ndarray of shape (n_samples, n_clusters)
    m_ : float
        The fuzzifier of the fit.
    objective_ : float
        J, the weighted sum of ``membership ** m`` times squared distance.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X has string column names.

    Examples
    --------
    >>> from fastclust import FuzzyCMeans
    >>> model = FuzzyCMeans(2, init=[[0], [5]]).fit([[0], [1], [4], [5]])
    >>> model.predict_proba([[2.5]]).round(2)
    array([[0.5, 0.5]])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseCMeans._parameter_constraints,
        "m": _FUZZIFIER,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | Literal["auto"] = "auto",
        init: Literal["k-means++"] | ArrayLike = "k-means++",
        n_init: int = 5,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _create_rule(self) -> Rule:
        return FuzzyRule(self.m_)


class RoughCMeans(BaseRoughCMeans):
    """Rough c-means (Lingras and West): samples near several centers are in their boundaries.

    Parameters
    ----------
    n_clusters : int, default=8
    threshold : float or "auto", default="auto"
        A sample may belong to every cluster whose center is within this many times its
        least distance. If that is one cluster, it is in that lower approximation.
        "auto" is 1.15 for data of few dimensions, and nearer 1 for more.
    weight : float in (0.5, 1] or "auto", default="auto"
        A center is ``weight`` times its lower approximation's mean plus the rest times its
        boundary's. "auto" is ``max(1 - roughness_, 0.51)`` with ``threshold="auto"``, and
        0.7 with a number.
    init : "k-means++" or array-like of shape (n_clusters, n_features), default="k-means++"
        An array is the only start.
    n_init : int, default=5
        Seeded starts, of which the one with the least ``objective_`` is kept.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop once no center moves by more than ``tol`` times the square root of the total
        variance, or the centers return that near to a recent state. 0 runs exactly
        ``max_iter`` iterations.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int, optional
        Threads; None uses the available cores. Results do not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The nearest center.
    membership_ : ndarray of shape (n_samples, n_clusters)
        Equal memberships in the clusters to which a sample may belong.
    lower_, boundary_ : bool ndarrays of shape (n_samples, n_clusters)
        Each cluster's lower approximation and boundary.
    weights_ : ndarray of shape (n_clusters,)
        The weight of each lower approximation.
    roughness_ : ndarray of shape (n_clusters,)
        The boundary's fraction of each cluster's samples.
    threshold_ : float
        The distance ratio of the fit.
    objective_ : float
        The weighted sum of squared distances to the nearest center.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X has string column names.

    Examples
    --------
    >>> from fastclust import RoughCMeans
    >>> model = RoughCMeans(2, init=[[0], [5]]).fit([[0], [1], [2.5], [4], [5]])
    >>> model.boundary_.any(axis=1)
    array([False, False,  True, False, False])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseCMeans._parameter_constraints,
        "threshold": [StrOptions({"auto"}), Interval(Real, 1, None, closed="left")],
        "weight": [StrOptions({"auto"}), _WEIGHT],
    }
    _fuzziness_parameter = "threshold"
    threshold_: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        threshold: float | Literal["auto"] = "auto",
        weight: float | Literal["auto"] = "auto",
        init: Literal["k-means++"] | ArrayLike = "k-means++",
        n_init: int = 5,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.weight = weight
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _resolve_parameters(self, rows: ChunkedArray) -> None:
        if self.threshold == "auto":
            self.threshold_ = select_distance_ratio(compute_spectrum(rows), int(self.n_clusters))
        else:
            self.threshold_ = float(self.threshold)

    def _create_rule(self) -> Rule:
        if self.weight != "auto":
            return RoughRule(self.threshold_, float(self.weight))
        # A fixed weight would let the few rows of a narrow boundary displace the center.
        return RoughRule(self.threshold_, ADAPTIVE if self.threshold == "auto" else 0.7)


class RoughFuzzyCMeans(BaseRoughCMeans):
    """Rough-fuzzy c-means, by default with thresholds and weights that it chooses itself.

    A sample whose two largest memberships differ by more than a threshold is in its
    cluster's lower approximation, and otherwise in the boundary of both. The adaptive
    formulas are our reconstruction of the method of Wang, Han and Han (2013,
    doi:10.7652/xjtuxb201306010), and may differ from theirs.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        The fuzzifier, above 1. Near 1 memberships are hard. "auto" is 2 for data of few
        dimensions, and lower for more, where 2 would merge the centers.
    variant : {"maji", "mitra"}, default="maji"
        A lower approximation's mean is plain in Maji and Pal's variant (RFCM II), and
        weighted by ``membership ** m`` in Mitra's (RFCM I).
    threshold : float in [0, 1], "adaptive", "mean" or "shadowed", default="adaptive"
        "adaptive" cuts each cluster's margins where their variance is least, at 0.7 at most.
        "mean" is the mean margin. "shadowed" cuts each cluster's memberships instead, so a
        sample may be in any number of regions.
    weight : float in (0.5, 1] or "adaptive", default="adaptive"
        A center is ``weight`` times its lower approximation's mean plus the rest times its
        boundary's. "adaptive" is ``max(1 - roughness_, 0.51)``.
    init : "k-means++" or array-like of shape (n_clusters, n_features), default="k-means++"
        An array is the only start.
    n_init : int, default=5
        Seeded starts, of which the one with the least ``objective_`` is kept.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop once no center moves by more than ``tol`` times the square root of the total
        variance, or the centers return that near to a recent state. 0 runs exactly
        ``max_iter`` iterations.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int, optional
        Threads; None uses the available cores. Results do not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The nearest center.
    membership_ : ndarray of shape (n_samples, n_clusters)
    lower_, boundary_ : bool ndarrays of shape (n_samples, n_clusters)
        Each cluster's lower approximation and boundary.
    weights_ : ndarray of shape (n_clusters,)
        The weight of each lower approximation.
    m_ : float
        The fuzzifier of the fit.
    thresholds_ : ndarray of shape (n_clusters,)
        The threshold of each cluster; with "shadowed", its alpha.
    roughness_ : ndarray of shape (n_clusters,)
        The boundary's fraction of each cluster's ``membership ** m * (1 - entropy)``.
    objective_ : float
        The weighted sum of squared distances to the nearest center.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X has string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import RoughFuzzyCMeans
    >>> X = load_iris().data
    >>> RoughFuzzyCMeans(3, init=X[[0, 50, 100]]).fit(X).lower_.sum(axis=0)
    array([50, 33, 33])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseCMeans._parameter_constraints,
        "m": _FUZZIFIER,
        "variant": [StrOptions({"maji", "mitra"})],
        "threshold": [
            StrOptions({"adaptive", "mean", "shadowed"}),
            Interval(Real, 0, 1, closed="both"),
        ],
        "weight": [StrOptions({"adaptive"}), _WEIGHT],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | Literal["auto"] = "auto",
        variant: Literal["maji", "mitra"] = "maji",
        threshold: float | Literal["adaptive", "mean", "shadowed"] = "adaptive",
        weight: float | Literal["adaptive"] = "adaptive",
        init: Literal["k-means++"] | ArrayLike = "k-means++",
        n_init: int = 5,
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.variant = variant
        self.threshold = threshold
        self.weight = weight
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _create_rule(self) -> Rule:
        common_parameters = self.m_, _encode_option(self.weight), self.variant == "mitra"
        if self.threshold == "shadowed":
            return ShadowedRule(*common_parameters)
        return MarginRule(*common_parameters, _encode_option(self.threshold))

    @property
    def thresholds_(self) -> NDArray[np.float64]:
        return np.asarray(self._limits[0])
