"""Data with no clusters, as a reference for PAC (John et al. 2020, M3C)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._distances import get_metric_spec
from .._distances.metric_specs import allows_nan, is_precomputed
from .._execution.progress import Progress
from .._imports import import_dependency
from .._resampling.job import ResamplingJob
from .._resampling.references import draw_gaussian_references
from .._resampling.runner import run_resamples
from .._typing import Array
from .._validation.arrays import as_numeric, check_finite
from ._summary import ConsensusSummary, summarize_resamples

SIGNIFICANCE_LEVEL = 0.05
MIN_REFERENCES = 19  # The fewest that can give a p-value of SIGNIFICANCE_LEVEL.


def explain_untestable_input(X: Any, metric: Any) -> str | None:
    """Why no reference can be drawn for X, or None if one can."""
    if is_precomputed(metric):
        return "got metric='precomputed'."
    try:
        check_finite(as_numeric(X), allow_nan=allows_nan(metric))
    except (TypeError, ValueError) as error:
        return str(error)
    return None


def _draw_references(X: Any, metric: Any, count: int, seed: int) -> Iterator[Any]:
    values = as_numeric(X)
    is_missing = np.isnan(values)
    spec = get_metric_spec(metric)
    boolean_metrics = import_dependency("sklearn.metrics.pairwise").PAIRWISE_BOOLEAN_FUNCTIONS
    is_discrete = spec.is_discrete if spec else metric in boolean_metrics
    sorted_values = np.sort(values, axis=0) if is_discrete else values  # NaN sorts last.
    if spec and is_discrete and not spec.has_centroids:  # Category codes have no meaningful scale.
        values = import_dependency("scipy.stats").rankdata(values, axis=0, nan_policy="omit")
    if is_missing.any():
        medians = np.ma.median(np.ma.array(values, mask=is_missing), axis=0)
        values = np.where(is_missing, medians.filled(0), values)
    observed_counts = len(values) - is_missing.sum(axis=0)
    for reference in draw_gaussian_references(values, count, seed):
        if is_discrete:  # Gaussian values are meaningless: take the data's, by rank.
            ranks = reference.argsort(axis=0).argsort(axis=0) * observed_counts // len(values)
            reference = np.take_along_axis(sorted_values, ranks, axis=0)
        if is_missing.any():
            reference[is_missing] = np.nan
        if hasattr(X, "columns"):  # A pipeline may select columns by name.
            yield type(X)(dict(zip(X.columns, reference.T, strict=True)))
        else:
            yield reference


def compute_p_value(scores: Array) -> float:
    """One p-value for all columns of ``scores``, in which lower means more clustered.

    The data is the first row and references are the rest. A row's statistic is its least
    standardized score. All rows are treated alike, so under the null the data's rank is uniform.
    """
    scores = scores[:, np.isfinite(scores).all(axis=0)]
    if not scores.size:
        return math.nan
    deviations = scores.std(axis=0)
    minima = ((scores - scores.mean(axis=0)) / np.where(deviations > 0, deviations, 1)).min(axis=1)
    return int(np.count_nonzero(minima <= minima[0])) / len(minima)


def run_null_test(
    X: Any,
    summary: ConsensusSummary,
    job: ResamplingJob,
    count: int,
    seed: int,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[dict[str, Array], float]:
    """The columns ``reference_pac`` and ``p_value``, and the p-value for all K together.

    The latter also uses silhouettes. PAC alone cannot tell two distant clusters from the
    elongated Gaussian that fits them, as that splits stably too.
    """

    def get_scores(summary: ConsensusSummary) -> tuple[Array, Array]:
        return summary.scores["pac"], np.nan_to_num(summary.scores["silhouette"])

    def score_reference(reference: Any) -> tuple[Array, Array]:
        data = job.prepare(reference, n_jobs)
        resample_labels = run_resamples(data, job, n_jobs, progress)
        return get_scores(summarize_resamples(resample_labels, data, job, seed, n_jobs))

    references = _draw_references(X, job.clusterer.metric, count, seed)
    table = np.array([get_scores(summary), *map(score_reference, references)])
    pacs, silhouettes = table[:, 0], table[:, 1]
    columns = {
        "reference_pac": pacs[1:].mean(axis=0),
        "p_value": (1 + np.count_nonzero(pacs[1:] <= pacs[0], axis=0)) / len(pacs),
    }
    is_tested = np.array(job.ks or [2]) > 1
    return columns, compute_p_value(np.hstack([pacs[:, is_tested], -silhouettes[:, is_tested]]))
