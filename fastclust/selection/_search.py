"""Choosing any parameters of a clusterer."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from .. import metrics
from .._distances.metric_specs import has_centroids, is_plain_euclidean, is_precomputed
from .._execution.limits import require_memory
from .._execution.progress import Progress
from .._imports import import_dependency
from .._resampling.clusterers import ClusteringEstimator
from .._resampling.resampler import create_resampler
from .._results import read_sample_names
from .._sklearn import HasMethods, Interval, StrOptions, validate_parameters
from .._typing import Array, MatrixLike, MetricLike, RandomStateLike
from .._validation.arrays import as_numeric, check_lengths, is_sparse
from .._validation.conversion import report_nonfinite_columns
from .._validation.parameters import draw_seed
from ..cluster._diagnostics import describe_dominant_column, describe_low_stability
from ..cluster._distances import check_rows
from ..cluster._model import get_feature_names
from ..kernels.consensus.label_bits import NOISE
from ..metrics._score_specs import SCORES, ScoreName
from ..metrics._search_score import penalize_noise
from ..stability._input import ClusteringFunction, ClusteringTask, create_task
from ..stability._matching import average_over_resamples, compute_matches
from ._scores import MAX_EXACT_SILHOUETTE_ROWS
from ._search_criterion import compute_separation_weights, compute_stability_scores
from ._search_result import ParameterSearch, format_parameters

type SearchCriterion = Literal[
    "auto", "stability", "silhouette", "dbcv", "calinski_harabasz", "davies_bouldin"
]
type Grid = Mapping[str, Sequence[Any] | Array]

SEARCH_CRITERIA: tuple[str, ...] = get_args(SearchCriterion.__value__)
_RESAMPLING_CRITERIA = ("auto", "stability")
_MAX_NOISE_FRACTION = 0.5


class _ScoreInput(NamedTuple):
    """The rows or distances on which a candidate is scored."""

    X: Any
    metric: Any
    metric_options: dict[str, Any]
    column_names: Array | None


@validate_parameters(
    {
        "clusterer": [HasMethods(["get_params", "fit_predict"]), callable],
        "param_grid": [Mapping, Iterable],
        "criterion": [StrOptions(set(SEARCH_CRITERIA))],
        "metric": [str, callable, None],
        "n_resamples": [Interval(Integral, 0, None, closed="left")],
        "subsample": [Interval(Real, 0, 1, closed="right")],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
    },
)
@report_nonfinite_columns
def search_parameters(
    X: MatrixLike,
    clusterer: ClusteringEstimator | ClusteringFunction,
    param_grid: Grid | Sequence[Grid],
    *,
    criterion: SearchCriterion = "auto",
    features: MatrixLike | None = None,
    metric: MetricLike | None = None,
    n_resamples: int = 20,
    subsample: float = 0.8,
    noise_label: Any = -1,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
) -> ParameterSearch:
    """Cluster X with each combination of parameters, score each partition, and choose one.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Or a precomputed matrix or neighbor graph of shape (n_samples, n_samples).
    clusterer : estimator or callable
        A scikit-learn clusterer or pipeline, or a function that is called as
        ``clusterer(X, **params)`` and returns labels. A function also receives
        ``random_state`` or ``seed`` if it has that parameter.
    param_grid : dict of str to list, or list of such dicts
        As for scikit-learn's ``GridSearchCV``.
    criterion : str
        "auto" takes the finest partition that recurs in resamples and discards few rows. The
        others are "stability", "silhouette", "dbcv", "calinski_harabasz" and "davies_bouldin",
        each penalized by the fraction of noise. Ties go to the first candidate.
    features : array-like or sparse matrix of shape (n_samples, n_features), optional
        The rows on which to compute the last four criteria. The default is the input of the
        clusterer's last step, unless that is a graph or holds affinities.
    metric : str or callable, optional
        As in `assess_stability`. If X is precomputed, ``features`` are scored as Euclidean.
    n_resamples : int
        Resamples for each candidate. 0 omits "auto" and "stability".
    subsample : float in (0, 1]
        The fraction of rows in each resample.
    noise_label : label or None
        The label, besides -1, by which a function marks noise. With None it has no noise.
    random_state : int, RandomState or Generator, optional
        One seed gives the same result for any ``n_jobs``. It replaces an estimator's seeds.
    n_jobs : int, optional
        Threads, or processes for slow estimators and functions. The default is all cores.

    Returns
    -------
    ParameterSearch
        With ``best_params``, ``labels``, ``labelings``, the table ``scores`` and ``notes``.

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> from sklearn.datasets import make_moons
    >>> from fastclust import search_parameters
    >>> X, _ = make_moons(300, noise=0.05, random_state=0)
    >>> result = search_parameters(X, DBSCAN(), {"eps": [0.05, 0.1, 0.2, 0.8]}, random_state=0)
    >>> result.best_params, result.n_clusters
    ({'eps': 0.2}, 2)
    """
    candidates = _list_candidates(param_grid)
    if criterion in _RESAMPLING_CRITERIA and not n_resamples:
        raise ValueError(f"criterion={criterion!r} requires n_resamples of at least 1; got 0.")
    seed = draw_seed(random_state)
    labelings, rows, notes = {}, [], []
    with Progress(len(candidates) * (1 + n_resamples), "Fits") as progress:
        for index, params in enumerate(candidates):
            try:
                task = create_task(X, clusterer, params, metric, noise_label)
                n_samples = task.X.shape[0]
                require_memory(4 * len(candidates) * n_samples, "Labeling X for every candidate")
                score_input = _get_score_input(task, features, get_feature_names(X), seed)
                names = _list_score_names(score_input, criterion)
                labels, row = _fit_candidate(
                    task, score_input, n_resamples, subsample, seed, n_jobs, progress
                )
                try:
                    row |= _compute_scores(score_input, labels, names, seed, n_jobs)
                except ValueError as error:
                    # A function may take input that has no distances, such as text.
                    if criterion in names or features is not None:
                        raise
                    notes.append(f"The scores of X were not computed: {error}")
                    score_input = None
            except Exception as error:
                error.add_note(f"The candidate was {format_parameters(params)}.")
                raise
            labelings[index] = labels
            rows.append((row, _describe_score_input(score_input)))

    scores = _tabulate_parameters(candidates)
    for name in ("n_found", "noise_fraction", *SEARCH_CRITERIA):
        if any(name in row for row, _ in rows):
            scores[name] = np.array([row.get(name, math.nan) for row, _ in rows])
    best = {
        name: _select_index(scores, name)
        for name in SEARCH_CRITERIA
        if name in scores and not np.isnan(scores[name]).all()
    }
    index = best.get(criterion, 0)
    notes += _describe_choice(scores, candidates, criterion, index)
    if "silhouette" in scores and n_samples > MAX_EXACT_SILHOUETTE_ROWS:
        notes.append("The silhouette of features is estimated from a sample of rows, to ±0.005.")
    sample_names, index_names = read_sample_names(X if hasattr(X, "iloc") else features)
    return ParameterSearch(
        best_params=dict(candidates[index]),
        best_index=index,
        n_clusters=int(scores["n_found"][index]),
        labels=labelings[index],
        criterion=criterion,
        params=candidates,
        scores=scores,
        labelings=labelings,
        best=best,
        notes=tuple(dict.fromkeys(filter(None, [*notes, rows[index][1]]))),
        sample_names=sample_names,
        _index_names=index_names,
    )


def _list_candidates(param_grid: Any) -> tuple[dict[str, Any], ...]:
    grid = import_dependency("sklearn.model_selection").ParameterGrid(param_grid)
    candidates = tuple(
        {name: value.item() if isinstance(value, np.generic) else value for name, value in items}
        for items in map(dict.items, grid)
    )
    if not any(candidates):
        raise ValueError(f"param_grid must name at least one parameter; got {param_grid!r}.")
    return candidates


def _tabulate_parameters(candidates: Sequence[dict[str, Any]]) -> dict[str, Array]:
    """A column for each parameter, with None for the candidates that do not set it."""
    table = {}
    for name in dict.fromkeys(name for params in candidates for name in params):
        values = [params.get(name) for params in candidates]
        is_numeric = all(isinstance(value, Real) for value in values)
        table[f"param_{name}"] = np.array(values) if is_numeric else np.fromiter(values, object)
    return table


def _fit_candidate(
    task: ClusteringTask,
    score_input: _ScoreInput | None,
    n_resamples: int,
    subsample: float,
    seed: int,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[Array, dict[str, float]]:
    """The labels of all rows, and the columns for their size and stability."""
    all_rows = create_resampler(task.X.shape, seed, n_resamples=1, subsample=1)
    labels = task.run(all_rows, n_jobs, progress)[0].astype(np.int32)
    is_clustered = labels != NOISE
    _, labels[is_clustered], sizes = np.unique(
        labels[is_clustered], return_inverse=True, return_counts=True
    )
    row = {"n_found": len(sizes), "noise_fraction": float(np.mean(~is_clustered))}
    if not n_resamples:
        return labels, row
    stability = auto_score = math.nan
    if 1 < len(sizes) < sizes.sum():
        # Every candidate has the same resamples, so their differences have less variance.
        resampler = create_resampler(
            task.X.shape, seed + 1, n_resamples=n_resamples, subsample=subsample
        )
        jaccard = compute_matches(task.run(resampler, n_jobs, progress), labels, n_jobs).jaccard
        cluster_stability = average_over_resamples(jaccard, jaccard)
        weights: Array | float = 1.0
        is_compact = task.clusterer.has_centroids or task.clusterer.has_medoids
        if (
            is_compact
            and score_input
            and is_plain_euclidean(score_input.metric)
            and not is_sparse(score_input.X)
        ):
            weights = compute_separation_weights(as_numeric(score_input.X), labels, n_jobs)
        stability, auto_score = compute_stability_scores(
            sizes, cluster_stability, weights, len(labels)
        )
    else:
        progress.advance(n_resamples)
    return labels, row | {"auto": auto_score, "stability": stability * (1 - row["noise_fraction"])}


def _get_score_input(
    task: ClusteringTask, features: Any, column_names: Array | None, seed: int
) -> _ScoreInput | None:
    clusterer = task.clusterer
    metric, options = clusterer.metric, clusterer.metric_options
    if features is not None:
        if is_precomputed(metric):
            metric, options = "euclidean", {}
        rows = as_numeric(features, "features", accept_sparse=True)
        check_lengths(task.X.shape[0], rows.shape[0])
        check_rows(rows, metric)
        return _ScoreInput(rows, metric, options, get_feature_names(features))
    transformer, rows = clusterer.fit_transformer(task.X, seed)
    if is_precomputed(metric) and (is_sparse(rows) or clusterer.takes_affinities):
        return None
    if transformer is not None:
        column_names = get_feature_names(rows)
    return _ScoreInput(rows, metric, options, column_names)


def _list_score_names(score_input: _ScoreInput | None, criterion: str) -> list[ScoreName]:
    """The scores of features to compute. DBCV is slower than the others, so only on request."""
    names: list[ScoreName] = []
    if score_input is not None:
        names = ["silhouette", "dbcv"] if criterion == "dbcv" else ["silhouette"]
        if has_centroids(score_input.metric):
            names += ["calinski_harabasz", "davies_bouldin"]
    if criterion not in (*names, *_RESAMPLING_CRITERIA):
        raise ValueError(
            f"criterion={criterion!r} cannot be computed from the clusterer's input. Pass "
            "features of shape (n_samples, n_features), or use criterion='auto'."
        )
    return names


def _compute_scores(
    score_input: _ScoreInput | None,
    labels: Array,
    names: list[ScoreName],
    seed: int,
    n_jobs: int | None,
) -> dict[str, float]:
    if score_input is None:
        return {}
    X, metric, options, _ = score_input
    options = {"metric": metric, "noise_label": NOISE, "n_jobs": n_jobs, **options}
    is_estimated = len(labels) > MAX_EXACT_SILHOUETTE_ROWS and not is_precomputed(metric)
    exact_names = [name for name in names if not (is_estimated and name == "silhouette")]
    table = metrics.evaluate(X, [labels], scores=exact_names, **options)
    values = {name: float(table[name][0]) if name in table else math.nan for name in names}
    if is_estimated and 1 < table["n_clusters"][0] < np.count_nonzero(labels != NOISE):
        estimate = metrics.silhouette_estimate(X, labels, random_state=seed % 2**32, **options)
        values["silhouette"] = estimate[0]
    noise_fraction = float(table["noise_fraction"][0])
    return {
        name: SCORES[name].sign * penalize_noise(SCORES[name], value, noise_fraction)
        for name, value in values.items()
    }


def _select_index(scores: dict[str, Array], name: str) -> int:
    values = (SCORES[name].sign if name in SCORES else 1) * scores[name]
    if name == "auto" and not (values > 0).any():  # No candidate is stable.
        values = scores["stability"]
    return int(np.nanargmax(values))


def _describe_score_input(score_input: _ScoreInput | None) -> str | None:
    if score_input is None:
        return None
    X, metric, _, column_names = score_input
    if not is_sparse(X) and (X := np.asarray(X)).dtype.kind not in "biuf":
        return None
    return describe_dominant_column(X, metric, column_names)


def _describe_choice(
    scores: dict[str, Array],
    candidates: Sequence[dict[str, Any]],
    criterion: str,
    index: int,
) -> list[str]:
    params = candidates[index]
    if np.isnan(scores[criterion][index]):
        return [
            f"criterion={criterion!r} is NaN for every candidate, as none has two clusters to "
            f"compare; returning {format_parameters(params)}. Widen param_grid."
        ]
    notes, noise_fraction = [], scores["noise_fraction"][index]
    if "stability" in scores:
        stability = scores["stability"][index] / (1 - noise_fraction)
        if message := describe_low_stability(scores["n_found"][index], stability):
            notes.append(message)
    if noise_fraction > _MAX_NOISE_FRACTION:
        notes.append(f"{format_parameters(params)} labels {noise_fraction:.0%} of rows as noise.")
    # An equal score inside the range shows that the choice is not limited by the range.
    is_tied = scores[criterion] == scores[criterion][index]
    for name in params:
        values = scores[f"param_{name}"]
        if values.dtype == object or len(np.unique(values)) < 3:
            continue
        for end, limit in ("bottom", values.min()), ("top", values.max()):
            if (values[is_tied] == limit).all():
                notes.append(
                    f"{format_parameters({name: params[name]})} is the {end} of the range "
                    "tried. A value beyond it may be better."
                )
    return notes
