"""Times each applicable function beside scikit-learn on your data, and checks that they agree.

    make bench DATA=file.npz

The file holds the array `X` and, optionally, `labels`. Without them k-means supplies labels.
"""

import argparse
import sys
from functools import partial
from time import sleep

import numpy as np
from sklearn import cluster, metrics

import fastclust
from benchmarks.timing import measure_min_time

DEFAULT_CLUSTER_COUNT = 8
# Beyond these sizes scikit-learn's quadratic jobs take minutes, so both sides get a sample.
MAX_SILHOUETTE_ROWS = 20_000
MAX_MATRIX_ROWS = 5_000
LABEL_SCORES = (
    "adjusted_rand_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
    "v_measure_score",
    "fowlkes_mallows_score",
)


def load_data(path):
    with np.load(path) as file:
        if "X" not in file:
            raise ValueError(f"{path} has no array 'X'; its arrays are {file.files}.")
        X, labels = file["X"], file.get("labels")
    if X.ndim != 2 or X.dtype.kind not in "biuf" or len(X) < 3:
        raise ValueError(f"X must be a numeric matrix of 3 rows or more; got {X.dtype} {X.shape}.")
    if labels is not None and labels.shape != (len(X),):
        raise ValueError(f"labels must have shape {(len(X),)}; got {labels.shape}.")
    return X, labels


def compute_difference(ours, theirs):
    """The greatest difference, relative to the greatest magnitude or to 1 for a score."""
    scale = max(np.nanmax(np.abs(theirs)), 1 if np.ndim(theirs) == 0 else np.finfo(float).tiny)
    return np.nanmax(np.abs(ours - theirs)) / scale


def generate_jobs(X, labels):
    """Yield a name, a row count, and a function of ``fastclust`` or a scikit-learn module."""
    order = np.random.default_rng(0).permutation(len(X))
    sample = X[np.sort(order[:MAX_MATRIX_ROWS])]

    def make_job(name, *arguments, **options):
        title = ", ".join([name, *options.values()])
        return title, len(arguments[0]), lambda lib: getattr(lib, name)(*arguments, **options)

    if np.isnan(X).any():
        yield make_job("pairwise_distances", sample, metric="nan_euclidean")
        return
    for metric in "euclidean", "cosine", "manhattan":
        yield make_job("pairwise_distances", sample, metric=metric)
    cluster_count = DEFAULT_CLUSTER_COUNT if labels is None else len(np.unique(labels))
    cluster_count = max(2, min(cluster_count, len(X) - 1))
    centers = X[order[:cluster_count]]
    yield (
        "pairwise_distances_argmin_min",
        len(X),
        lambda library: library.pairwise_distances_argmin_min(X, centers)[1],
    )
    predicted = cluster.KMeans(cluster_count, random_state=0).fit_predict(X)
    labels = predicted if labels is None else labels
    rows = np.sort(order[:MAX_SILHOUETTE_ROWS])
    if 1 < len(np.unique(labels[rows])) < len(rows):
        for metric in "euclidean", "cosine", "manhattan":
            yield make_job("silhouette_score", X[rows], labels[rows], metric=metric)
        yield make_job("calinski_harabasz_score", X, labels)
        yield make_job("davies_bouldin_score", X, labels)
    other_labels = np.roll(predicted, 1) if labels is predicted else predicted
    for name in LABEL_SCORES:
        yield make_job(name, labels, other_labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each side of each row")
    arguments = parser.parse_args()
    try:
        X, labels = load_data(arguments.path)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    tolerance = 1e-3 if X.dtype.itemsize <= 4 and X.dtype.kind == "f" else 1e-6
    print("| Function | Rows | fastclust, ms | scikit-learn, ms | Speed-up | Agree |")
    print("|---|--:|--:|--:|--:|---|")
    all_agree = True
    for name, row_count, job in generate_jobs(X, labels):
        job(fastclust)  # Compiles.
        sleep(arguments.seconds / 5)  # BLAS and OpenMP threads spin after a call.
        our_seconds, ours = measure_min_time(partial(job, fastclust), arguments.seconds)
        their_seconds, theirs = measure_min_time(partial(job, metrics), arguments.seconds)
        difference = compute_difference(ours, theirs)
        all_agree &= difference <= tolerance
        verdict = "yes" if difference <= tolerance else f"no: by {difference:.1e}"
        times = f"{our_seconds * 1e3:,.3f} | {their_seconds * 1e3:,.3f}"
        speedup = their_seconds / our_seconds
        print(f"| {name} | {row_count:,} | {times} | {speedup:,.1f} | {verdict} |", flush=True)
    if not all_agree:
        sys.exit("Some results differ. docs/from-sklearn.md lists where scikit-learn loses digits.")


if __name__ == "__main__":
    main()
