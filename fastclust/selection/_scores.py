"""The table of scores at each K, and its optima."""

from typing import Any, Literal, get_args

import numpy as np

from .. import metrics
from .._distances.metric_specs import has_centroids, is_plain_euclidean, is_precomputed
from .._execution.progress import Progress
from .._typing import Array
from .._validation.arrays import is_sparse
from ..cluster._kmeans_scaling import fit_kmeans_scaler
from ..cluster._model_source import project_for_centroids
from ..metrics._score_specs import SCORES, list_scores
from ._elbow import compute_elbow_scores
from ._gap import choose_gap_index, compute_gap_scores, compute_log_inertias
from ._job import SelectionJob

type Criterion = Literal[
    "silhouette", "calinski_harabasz", "davies_bouldin", "dbcv", "gap", "elbow"
]

# Each criterion, and the sign under which a greater value is better.
CRITERIA = {
    name: SCORES[name].sign if name in SCORES else 1 for name in get_args(Criterion.__value__)
}
# Beyond this many rows, estimating each K's silhouette beats one exact pass for them all.
MAX_EXACT_SILHOUETTE_ROWS = 50_000
_CENTROID_SCORES = list_scores("centroids")


def _get_centroid_rows(X: Any, job: SelectionJob) -> Any:
    """The rows on which inertia is measured: those that spherical k-means averages, or X."""
    if not job.clusterer.has_centroids:
        return X
    return project_for_centroids(X, job.clusterer.metric, job.n_jobs)


def _compute_default_scores(X: Any, labelings: Array, job: SelectionJob) -> dict[str, Array]:
    metric, n_jobs, options = job.clusterer.metric, job.n_jobs, job.score_options
    is_exact = X.shape[0] <= MAX_EXACT_SILHOUETTE_ROWS or is_precomputed(metric)
    rows, names = None, []
    if has_centroids(metric):
        rows, names = _get_centroid_rows(X, job), _CENTROID_SCORES
    if is_exact and rows is X:  # One call reads X and the labelings once.
        columns = metrics.evaluate(X, labelings, scores=[*names, "silhouette"], **options)
    else:
        columns = metrics.evaluate(rows, labelings, scores=names, n_jobs=n_jobs)
        if is_exact:
            columns |= metrics.evaluate(X, labelings, scores="silhouette", **options)
    table = {"k": np.array(job.ks), "n_found": columns.pop("n_clusters"), **columns}
    return table if is_exact else table | _estimate_silhouettes(X, labelings, table["n_found"], job)


def _estimate_silhouettes(
    X: Any, labelings: Array, cluster_counts: Array, job: SelectionJob
) -> dict[str, Array]:
    metric, n_jobs, options = job.clusterer.metric, job.n_jobs, job.score_options
    if is_plain_euclidean(metric) and not (job.clusterer.metric_options or is_sparse(X)):
        # float32 halves the time, and its rounding is far below the estimate's tolerance.
        scaling = fit_kmeans_scaler(X, job.ks[-1], n_jobs)
        if scaling.dtype == np.float32:
            X = scaling.transform(X, n_jobs)
    estimates = np.full((3, len(labelings)), np.nan)
    indices = np.flatnonzero((cluster_counts > 1) & (cluster_counts < X.shape[0]))
    with Progress(len(indices), "Silhouettes") as progress:
        for index in indices:
            estimates[:, index] = metrics.silhouette_estimate(
                X, labelings[index], random_state=job.seed % 2**32, **options
            )
            progress.advance()
    estimate_names = "silhouette", "silhouette_low", "silhouette_high"
    return dict(zip(estimate_names, estimates, strict=True))


def compute_score_table(
    X: Any, labelings: Array, job: SelectionJob, criterion: Criterion, n_references: int
) -> dict[str, Array]:
    """The scores that every `Selection` has, and those that the arguments request."""
    scores = _compute_default_scores(X, labelings, job)
    if n_references:
        scores |= compute_gap_scores(X, labelings, job, n_references)
    if criterion == "elbow":
        log_inertias = compute_log_inertias(_get_centroid_rows(X, job), labelings, job.n_jobs)
        scores["elbow"] = compute_elbow_scores(scores["k"], log_inertias)
    elif criterion != "gap" and criterion not in scores:
        scores[criterion] = metrics.evaluate(
            X, labelings, scores=criterion, noise_label=-1, **job.score_options
        )[criterion]
    return scores


def find_optima(
    scores: dict[str, Array], name: str, selected_index: int | None = None
) -> list[int]:
    """The indices of a score's local optima: the selected one, then the rest, best first.

    The ends of the range count, and a plateau counts at its smallest K.
    """
    indices = np.flatnonzero(~np.isnan(scores[name]))
    values = CRITERIA.get(name, 1) * scores[name][indices]
    last = len(values) - 1
    peaks = [
        i
        for i in np.argsort(-values, kind="stable")
        if (i == 0 or values[i] > values[i - 1]) and values[i] >= values[min(i + 1, last)]
    ]
    optima = [int(indices[i]) for i in peaks]
    if name == "gap" and peaks:
        selected_index = int(indices[choose_gap_index(values, scores["gap_error"][indices])])
    if selected_index is None:
        return optima
    return [selected_index, *(index for index in optima if index != selected_index)]
