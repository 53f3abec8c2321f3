"""The stability of the caller's labels (Hennig 2007)."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._execution.progress import Progress
from .._resampling.clusterers import CLUSTERER_CONSTRAINTS, ClustererLike
from .._resampling.labelings import read_labelings
from .._resampling.resampler import create_resampler
from .._results import read_sample_names
from .._sklearn import Interval, validate_parameters
from .._typing import Array, MatrixLike, MetricLike, RandomStateLike
from .._validation.arrays import check_lengths
from .._validation.chunked import load_if_dask
from .._validation.conversion import report_nonfinite_columns
from .._validation.labels import encode_labels, find_noise_categories
from .._validation.parameters import draw_seed
from ..cluster._diagnostics import MIN_STABILITY, describe_dominant_column
from ..cluster._model import get_feature_names
from ..kernels.consensus.label_bits import NOISE
from ._input import ClusteringFunction, ClusteringTask, create_task
from ._matching import (
    MAX_DISSOLVED_JACCARD,
    MIN_RECOVERED_JACCARD,
    average_over_resamples,
    compute_matches,
)
from ._result import Stability

_MAX_LISTED_CLUSTERS = 10
_COUNTED_RESAMPLES = 5


@validate_parameters(
    {
        "clusterer": [*CLUSTERER_CONSTRAINTS, callable, None],
        "n_resamples": [Interval(Integral, 1, None, closed="left")],
        "subsample": [Interval(Real, 0, 1, closed="right")],
        "replace": ["boolean"],
        "metric": [str, callable, None],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
    },
)
@report_nonfinite_columns
def assess_stability(
    X: MatrixLike | None,
    labels: ArrayLike,
    clusterer: ClustererLike | ClusteringFunction | None = None,
    *,
    n_resamples: int = 100,
    subsample: float = 0.8,
    replace: bool = False,
    resamples: Iterable[ArrayLike] | None = None,
    labelings: ArrayLike | None = None,
    drawn: ArrayLike | None = None,
    metric: MetricLike | None = None,
    noise_label: Any = -1,
    n_init: int = 10,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
) -> Stability:
    """Cluster resamples of X, and measure how well each cluster of ``labels`` recurs.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or None
        Or a precomputed matrix or neighbor graph of shape (n_samples, n_samples), of which
        each resample takes rows and columns. It may be None if ``labelings`` is given.
    labels : array-like of shape (n_samples,)
        Labels of any type.
    clusterer : str, estimator or callable
        The method that gave ``labels``. A built-in name of `select_k` is run with their number
        of clusters. An estimator or pipeline is refitted with its own parameters. A function
        maps X to labels, and receives ``random_state`` or ``seed`` if it has that parameter.
    n_resamples : int
    subsample : float in (0, 1]
        The fraction of rows in each resample.
    replace : bool
        Whether rows are drawn with replacement. A repeated row counts once in the comparison.
    resamples : iterable of int arrays, optional
        The rows of each resample, instead of the three parameters above.
    labelings : array-like of shape (n_labelings, n_samples), optional
        Finished runs, with labels of any type, instead of ``clusterer``.
    drawn : array-like of bool of shape (n_labelings, n_samples), optional
        The rows that each of ``labelings`` includes. The default is all.
    metric : str or callable, optional
        As in `select_k`. For a function it only describes X, and the default is "precomputed"
        if X is square and either sparse or symmetric.
    noise_label : label or None
        The label of rows in no cluster, in ``labels``, ``labelings`` and a function's output.
        With None, -1 is an ordinary label there.
    n_init : int
        Starts for "kmeans", "pam", "fcm" and "rfcm".
    random_state : int, RandomState or Generator, optional
        One seed gives the same result for any ``n_jobs``. It replaces an estimator's seeds.
    n_jobs : int, optional
        Threads, or processes for slow estimators and functions. The default is all cores.

    Returns
    -------
    Stability
        With ``cluster_stability`` in sorted label order, and ``sample_confidence``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastclust import assess_stability
    >>> X, species = load_iris(return_X_y=True)
    >>> assess_stability(X, species, "kmeans", random_state=0).cluster_stability.round(1)
    array([1. , 0.7, 0.7])
    """
    if (clusterer is None) == (labelings is None):
        raise ValueError("Exactly one of clusterer and labelings must be given.")
    sample_names, index_names = read_sample_names(X if hasattr(X, "iloc") else labels)
    codes, clusters = _read_labels(labels, noise_label)
    notes: list[str | None] = []
    if labelings is not None:
        if resamples is not None:
            raise ValueError("resamples requires clusterer. With labelings, pass drawn instead.")
        resample_labels = read_labelings(labelings, drawn, noise_label)
        check_lengths(len(codes), resample_labels.shape[1])
    else:
        if X is None or drawn is not None:
            raise ValueError("With clusterer, X must be given and drawn must be None.")
        task = create_task(
            X, clusterer, {}, metric, noise_label, n_clusters=len(clusters), n_init=n_init
        )
        check_lengths(task.X.shape[0], len(codes))
        seed = draw_seed(random_state)
        resampler = create_resampler(
            task.X.shape,
            seed,
            n_resamples=n_resamples,
            subsample=subsample,
            replace=replace,
            resamples=resamples,
        )
        if not resampler.min_size:
            raise ValueError(f"subsample={subsample} of n_samples={len(codes)} draws no row.")
        with Progress(len(resampler.seeds), "Resamples") as progress:
            resample_labels = task.run(resampler, n_jobs, progress)
        notes.append(_describe_input(task, get_feature_names(X)))

    jaccard, confidence = compute_matches(resample_labels, codes, n_jobs)
    stability = average_over_resamples(jaccard, jaccard)
    notes += _describe_support(clusters, stability, confidence, resample_labels)
    return Stability(
        clusters=clusters,
        cluster_stability=stability,
        sample_confidence=confidence,
        jaccard=jaccard.T,
        summary={
            "cluster": clusters,
            "size": np.bincount(codes[codes != NOISE]),
            "stability": stability,
            "dissolved": average_over_resamples(jaccard <= MAX_DISSOLVED_JACCARD, jaccard),
            "recovered": average_over_resamples(jaccard > MIN_RECOVERED_JACCARD, jaccard),
        },
        notes=tuple(filter(None, notes)),
        sample_names=sample_names,
        _index_names=index_names,
    )


def _read_labels(labels: Any, noise_label: Any) -> tuple[Array, Array]:
    """Each row's cluster index or NOISE, and the sorted labels of the clusters."""
    codes, classes = encode_labels(load_if_dask(labels))
    is_cluster = np.ones(len(classes), bool)
    if noise_label is not None:
        is_cluster = ~find_noise_categories(classes, noise_label)
    if not is_cluster.any():
        raise ValueError(f"labels has no cluster other than noise_label={noise_label!r}.")
    return np.where(is_cluster, is_cluster.cumsum() - 1, NOISE)[codes], classes[is_cluster]


def _describe_input(task: ClusteringTask, column_names: Array | None) -> str | None:
    if task.clusterer.accepts_any_input:
        return None  # A pipeline or a function may scale X.
    return describe_dominant_column(task.X, task.clusterer.metric, column_names)


def _describe_support(
    clusters: Array, stability: Array, confidence: Array, resample_labels: Array
) -> list[str]:
    notes = []
    if len(unstable := clusters[stability < MIN_STABILITY].tolist()):
        listed = ", ".join(map(repr, unstable[:_MAX_LISTED_CLUSTERS]))
        suffix = ", ..." if len(unstable) > _MAX_LISTED_CLUSTERS else ""
        notes.append(
            f"{len(unstable):,} of {len(clusters):,} clusters have a stability under "
            f"{MIN_STABILITY}, so they do not recur in resamples: {listed}{suffix}."
        )
    step = max(1, len(resample_labels) // _COUNTED_RESAMPLES)
    counts = [np.count_nonzero(np.bincount(row[row >= 0])) for row in resample_labels[::step]]
    found_count = float(np.median(counts))
    if max(found_count, len(clusters)) >= 2 * min(found_count, len(clusters)):
        notes.append(
            f"labels has {len(clusters):,} clusters, but the resamples have a median of "
            f"{found_count:g}. Check that the clusterer has the parameters that gave labels."
        )
    if unsampled_count := np.count_nonzero(np.isnan(confidence)):
        notes.append(f"{unsampled_count:,} rows were never drawn, so their confidence is NaN.")
    return notes
