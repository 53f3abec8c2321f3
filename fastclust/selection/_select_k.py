"""Choosing the number of clusters by internal scores."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Literal

import numpy as np

from .._resampling.clusterers import (
    CLUSTERER_CONSTRAINTS,
    ClustererLike,
    resolve_input,
)
from .._resampling.k_values import resolve_ks
from .._resampling.resampler import derive_clusterer_seed
from .._results import read_sample_names
from .._sklearn import Interval, StrOptions, validate_parameters
from .._typing import MatrixLike, MetricLike, RandomStateLike
from .._validation.arrays import as_numeric
from .._validation.conversion import report_nonfinite_columns
from .._validation.device_arrays import select_device_of_input
from .._validation.parameters import draw_seed
from ..cluster._diagnostics import describe_dominant_column
from ..cluster._distances import check_rows
from ..cluster._model import get_feature_names
from ..cluster._model_source import create_model_input, fit_model_source
from ..cluster._sklearn import fit_transformer, split_pipeline
from ._auto import choose_family, list_default_ks
from ._checks import check_auto_request, check_request
from ._job import SelectionJob
from ._notes import collect_notes
from ._result import Selection
from ._scores import CRITERIA, Criterion, compute_score_table, find_optima

GAP_REFERENCES = 20


@validate_parameters(
    {
        "n_clusters": [Integral, Iterable, None],
        "clusterer": [*CLUSTERER_CONSTRAINTS, StrOptions({"auto"})],
        "criterion": [StrOptions(set(CRITERIA))],
        "metric": [str, callable],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "n_references": [Interval(Integral, 0, None, closed="left"), None],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
    },
)
@select_device_of_input
@report_nonfinite_columns
def select_k(
    X: MatrixLike,
    n_clusters: int | Iterable[int] | None = None,
    *,
    clusterer: ClustererLike | Literal["auto"] = "kmeans",
    criterion: Criterion = "silhouette",
    metric: MetricLike = "euclidean",
    n_init: int = 10,
    n_references: int | None = None,
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
) -> Selection:
    """Cluster X at each K, score each partition, and choose one.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Or distances of shape (n_samples, n_samples) if ``metric="precomputed"``.
    n_clusters : int or list of int, optional
        The values of K. The default is 2 to 10, from 1 with "gap" or "elbow", to 20 with
        ``clusterer="auto"``, and fewer if there are few rows.
    clusterer : str or estimator
        "kmeans", "ward", "average", "complete", "pam", "fcm", "rfcm", or any scikit-learn
        clusterer with ``n_clusters`` or ``n_components``. A pipeline transforms X once, and
        is scored on the features that its last step sees. "auto" chooses among centroid,
        mixture and density partitions of a dense X, and chooses K, by its own criterion.
    criterion : {"silhouette", "calinski_harabasz", "davies_bouldin", "dbcv", "gap", "elbow"}
        The score that chooses K. Ties go to the smallest. "gap" takes the smallest K that
        the next does not beat by one standard error, nor any by three. It alone can select 1.
        "elbow" takes the K whose log inertia is farthest under the chord between the ends.
        "dbcv" suits separated clusters of any shape; see `dbcv_score`.
    metric : str or callable
        For the silhouette, and for the linkages, "pam" and estimators that have a ``metric``:
        any metric of `pairwise_distances`, or "precomputed". "kmeans" also takes "cosine" and
        "correlation".
    n_init : int
        Starts for "kmeans", "pam", "fcm" and "rfcm".
    n_references : int, optional
        Data sets with no clusters for the gap statistic; each is clustered at every K. The
        default is 20 if ``criterion="gap"``, and otherwise none.
    random_state : int, RandomState or Generator, optional
        One seed gives the same result for any ``n_jobs``. It replaces an estimator's seeds.
    n_jobs : int, optional
        Threads. The default is all available cores.

    Returns
    -------
    Selection
        With ``n_clusters``, ``labels``, the table ``scores`` and ``get_model``. Beyond 50,000
        rows the silhouette is estimated to ±0.005, and ``notes`` says so.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastclust import select_k
    >>> X, _ = make_blobs(500, centers=4, random_state=1)
    >>> result = select_k(X, random_state=0)
    >>> result.n_clusters, result.runners_up["silhouette"][0]
    (2, 4)
    >>> result.best["calinski_harabasz"]
    4
    """
    seed = draw_seed(random_state)
    is_auto = isinstance(clusterer, str) and clusterer == "auto"
    if is_auto:
        check_auto_request(X, criterion, metric, n_references)
    transformer, final_step = split_pipeline("kmeans" if is_auto else clusterer)
    transformer, features = fit_transformer(transformer, X, seed)
    sample_names, index_names = read_sample_names(X)
    column_names = get_feature_names(features)
    features, algorithm, encoding = resolve_input(features, final_step, metric, n_init)
    if not algorithm.has_k_parameter:
        raise ValueError(f"{final_step!r} finds its own number of clusters, so K cannot be set.")
    features = as_numeric(features, accept_sparse=algorithm.accepts_sparse)
    n_samples = features.shape[0]
    if n_references is None:
        n_references = GAP_REFERENCES if criterion == "gap" else 0
    ks = resolve_ks(n_clusters, n_samples, n_samples)
    if n_clusters is None and (n_references or criterion == "elbow"):
        ks = (1, *ks)
    if n_clusters is None and is_auto:
        ks = list_default_ks(n_samples)
    job = SelectionJob(algorithm, ks, seed, n_jobs)
    check_request(features, job, criterion, n_references)
    check_rows(features, algorithm.metric, sample_names)

    choice, clusterer_seed = None, derive_clusterer_seed(seed)
    prototypes: Mapping[int, Any] = {}
    if is_auto:
        choice = choose_family(features, ks, algorithm, clusterer_seed, n_jobs)
        labels = choice.labelings
    else:
        labels, prototypes = algorithm.fit_prototypes(features, ks, clusterer_seed, n_jobs)
    scores = compute_score_table(features, labels, job, criterion, n_references)
    optima = {name: find_optima(scores, name) for name in CRITERIA if name in scores}
    criterion_name = "valley" if choice else criterion
    if choice:
        scores["valley"] = choice.valley_scores
        optima["valley"] = find_optima(scores, "valley", choice.selected_index)
    ranked_ks = {name: [ks[i] for i in indices] for name, indices in optima.items() if indices}
    index = (optima[criterion_name] or [0])[0]
    notes = list(choice.notes) if choice else []
    notes += collect_notes(scores, job, n_samples, criterion_name, index)
    if message := describe_dominant_column(features, algorithm.metric, column_names):
        notes.append(message)

    labelings = dict(zip(ks, labels, strict=True))
    model_input = create_model_input(
        features, algorithm, get_feature_names(X), transformer, encoding
    )
    source = fit_model_source(
        features,
        model_input,
        algorithm,
        labelings,
        ks[index],
        n_jobs,
        prototypes,
        allows_centroids=not is_auto,
    )
    cluster_count = int(scores["n_found"][index])
    labelings.setdefault(cluster_count, labelings[ks[index]])
    return Selection(
        n_clusters=cluster_count,
        labels=labelings[ks[index]],
        criterion=criterion_name,
        scores=scores,
        labelings=labelings,
        best={name: ranking[0] for name, ranking in ranked_ks.items()},
        runners_up={name: tuple(ranking[1:]) for name, ranking in ranked_ks.items()},
        notes=tuple(notes),
        family=choice.family if choice else None,
        confidence=choice.confidence if choice else None,
        sample_names=sample_names,
        _index_names=index_names,
        _model_source=source,
    )
