"""The notes of a `Selection`: what was estimated, and any doubt about the choice."""

import numpy as np

from .._typing import Array
from ..cluster._base import FitShape
from ..cluster._diagnostics import describe_top_of_range
from ._gap import get_reference_row_count
from ._job import SelectionJob


def collect_notes(
    scores: dict[str, Array], job: SelectionJob, n_samples: int, criterion: str, index: int
) -> list[str]:
    k, cluster_count, notes = job.ks[index], scores["n_found"][index], []
    if "silhouette_low" in scores:
        notes.append("The silhouette is estimated from a sample of rows; scores has its interval.")
        overlapping_ks = scores["k"][scores["silhouette_high"] >= scores["silhouette_low"][index]]
        if criterion == "silhouette" and len(overlapping_ks) > 1:
            notes.append(f"The intervals at K in {overlapping_ks.tolist()} overlap the chosen one.")
    if job.clusterer.uses_subsample(FitShape(n_samples, job.ks)):
        notes.append("A subsample was clustered; each other row has its nearest row's label.")
    reference_size = get_reference_row_count(n_samples, job.ks[-1])
    if "gap" in scores and reference_size < n_samples:
        notes.append(f"The gap statistic's references have {reference_size:,} rows each.")
    if np.isnan(scores[criterion][index]):
        notes.append(
            f"criterion={criterion!r} is NaN for every value of n_clusters; "
            f"returning n_clusters={k}."
        )
    elif 0 < index == len(job.ks) - 1:
        notes.append(describe_top_of_range(k))
    if cluster_count != k:
        notes.append(f"With n_clusters={k}, the clusterer found {cluster_count} clusters.")
    return notes
