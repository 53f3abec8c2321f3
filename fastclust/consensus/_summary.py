"""From the resamples' labels to a result and a row of scores for each K."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._execution.threads import get_thread_count, run_blocks
from .._resampling.agreement import (
    compute_agreement,
    compute_cluster_sizes,
    compute_contingency_tables,
)
from .._resampling.job import ResamplingJob
from .._typing import Array
from ..cluster._base import PreparedData
from ._bits import count_sampled_and_clustered, pack_label_bits
from ._final_labels import FinalLabels, compute_final_labels
from ._k_selection import MIN_CLUSTER_SIZE
from ._pairs import PairHistogram, compute_histogram, draw_pairs
from ._result import ConsensusResult
from ._silhouettes import SILHOUETTE_ROWS, summarize_silhouettes

# With fewer rows, threads only wait for the GIL. With more, each K gets them all in turn.
_PARALLEL_K_ROW_RANGE = range(400, 50_000)
# Rings and crescents have more rows than this that are nearer, on average, to another cluster.
_MAX_NEGATIVE_FRACTION = 0.03


class ConsensusSummary(NamedTuple):
    results: list[ConsensusResult]
    scores: dict[str, Array]
    unsampled_rows: Array  # The rows that are in no resample.
    histogram: PairHistogram  # At the first K. Which pairs were drawn is the same at all.
    is_compact: Array  # By K: whether the silhouette is a fair measure of the partition.


def compute_pair_scores(resample_labels: Array, seed: int, n_jobs: int | None) -> Array:
    """PAC, sharpness and area, shape (3, n_ks), with no final labels."""
    pairs = draw_pairs(resample_labels.shape[2], seed, n_jobs)
    rows = [
        compute_histogram(pack_label_bits(labels, n_jobs), pairs, n_jobs).compute_scores()
        for labels in resample_labels
    ]
    return np.array([[row[name] for row in rows] for name in ("pac", "sharpness", "area")])


def _find_modal_cluster_count(resample_labels: Array, n_jobs: int | None) -> int:
    counts = np.count_nonzero(compute_cluster_sizes(resample_labels, n_jobs), axis=1)
    return int(np.bincount(counts).argmax())


def _compute_delta_area(area: Array) -> Array:
    before = np.append(0, area[:-1])
    # From no area at all, as before the first K or at K = 1, the rise is the area itself.
    return np.asarray((area - before) / np.where(before > 0, before, 1))


def _list_estimates(
    job: ResamplingJob, final: FinalLabels, histogram: PairHistogram
) -> tuple[str, ...]:
    names = []
    if job.clusterer.uses_subsample(job.fit_shape):
        names.append("runs")
    if final.uses_landmarks:
        names.append("labels")
    if histogram.is_estimate:
        names += ["cdf", "pac", "sharpness", "area", "delta_area"]
        names += ["item_consensus", "cluster_consensus"]
    if len(final.labels) > SILHOUETTE_ROWS:
        names.append("silhouette")
    return tuple(names)


def _divide_threads(n_samples: int, k_count: int, n_jobs: int | None) -> tuple[int, int]:
    """How many K to summarize at once, and the threads for each."""
    if n_samples < _PARALLEL_K_ROW_RANGE.start:
        return 1, 1
    thread_count = get_thread_count(n_jobs)
    outer_count = min(thread_count, k_count) if n_samples in _PARALLEL_K_ROW_RANGE else 1
    return outer_count, thread_count // outer_count


def summarize_resamples(
    resample_labels: Array,
    data: PreparedData,
    job: ResamplingJob,
    seed: int,
    n_jobs: int | None,
) -> ConsensusSummary:
    n_samples = resample_labels.shape[2]
    ks = job.ks or (_find_modal_cluster_count(resample_labels[0], n_jobs),)
    all_bits = [pack_label_bits(labels, n_jobs) for labels in resample_labels]
    pairs = draw_pairs(n_samples, seed, n_jobs)
    outer_n_jobs, inner_n_jobs = _divide_threads(n_samples, len(ks), n_jobs)

    def summarize_k(k_index: int) -> tuple[ConsensusResult, dict[str, Any], PairHistogram]:
        k, labels, bits = ks[k_index], resample_labels[k_index], all_bits[k_index]
        final = compute_final_labels(labels, bits, k, seed, inner_n_jobs)
        histogram = final.histogram or compute_histogram(bits, pairs, inner_n_jobs)
        sizes = np.bincount(final.labels + 1)[1:]
        tables = compute_contingency_tables(labels, final.labels, len(sizes), inner_n_jobs)
        stability, z = compute_agreement(tables)
        row = {
            "k": k,
            "stability": stability.mean() if len(sizes) else math.nan,
            "z": z,
            "n_found": len(sizes),
            "n_major": np.count_nonzero(sizes >= MIN_CLUSTER_SIZE),
            "smallest_cluster": sizes.min() if len(sizes) else 0,
            **histogram.compute_scores(),
        }
        cdf, estimated = histogram.compute_cdf(), _list_estimates(job, final, histogram)
        result = ConsensusResult(k, final.labels, cdf, stability, bits, seed, estimated, None)
        return result, row, histogram

    results, rows, histograms = zip(*run_blocks(summarize_k, len(ks), outer_n_jobs), strict=True)
    scores = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    scores["delta_area"] = _compute_delta_area(scores["area"])
    labelings = [result.labels for result in results]
    silhouettes = summarize_silhouettes(data, job.clusterer, labelings, seed, n_jobs)
    scores["silhouette"] = silhouettes.means
    scores["silhouette_error"] = silhouettes.errors
    is_compact = silhouettes.negative_fractions <= _MAX_NEGATIVE_FRACTION
    return ConsensusSummary(
        list(results),
        dict(sorted(scores.items(), key=lambda item: item[0].endswith("_error"))),
        np.flatnonzero(count_sampled_and_clustered(all_bits[0])[0] == 0),
        histograms[0],
        is_compact | job.clusterer.finds_compact_clusters,
    )
