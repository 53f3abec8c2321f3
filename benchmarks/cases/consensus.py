"""Whole consensus fits: 100 resamples, K=2..7 and one k-means start, unless a case says more."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pytest

import fastclust
from benchmarks.case import OURS, Case, Scaled, SelfTimed

KS, RESAMPLES, CHECKED_K = range(2, 8), 100, 4
BASELINE, COUNTS, FITS = "NumPy baseline", "NumPy baseline before linkage", "KMeans fits alone"
CCPLUS = "ConsensusClusterPlus"


def blobs(n, d):
    from sklearn.datasets import make_blobs

    return make_blobs(n, d, centers=4, cluster_std=0.6 if d == 2 else 6, random_state=42)[0]


def ours(X, ks=KS, **options):
    model = fastclust.ConsensusClustering(ks, random_state=0, **options)
    return model.fit(X).results_[CHECKED_K].labels


def same_clusters(labels, theirs):
    # The draws differ, so rows on a boundary may too.
    assert fastclust.adjusted_rand_score(labels, theirs) > 0.9


def kmeans_runs(X, count):
    from sklearn.cluster import KMeans

    rng, runs = np.random.default_rng(0), np.full((len(KS), count, len(X)), -1, np.int8)
    for r in range(count):
        rows = rng.choice(len(X), int(0.8 * len(X)), replace=False)
        drawn = X[rows]
        for q, k in enumerate(KS):
            runs[q, r, rows] = KMeans(k, n_init=1, random_state=r).fit(drawn).labels_
    return runs


def matrices(runs):
    def pairs(columns):
        columns = columns.astype(np.float32)
        return columns.T @ columns

    met = np.maximum(pairs(runs[0] >= 0), 1)
    for k, labels in zip(KS, runs, strict=True):
        together = pairs(np.concatenate([labels == c for c in range(k)]))
        yield np.divide(together, met, out=together)


def baseline(X):
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    trees = (
        linkage(1 - squareform(M, checks=False), "average")
        for M in matrices(kmeans_runs(X, RESAMPLES))
    )
    labels = {k: fcluster(tree, k, "maxclust") for k, tree in zip(KS, trees, strict=True)}
    return labels[CHECKED_K]


def baseline_counts(X, factor):
    """Times one resample in ``factor``, and the counting of them all."""
    start = perf_counter()
    runs = kmeans_runs(X, RESAMPLES // factor)
    fitted = perf_counter()
    for _ in matrices(np.tile(runs, (1, factor, 1))):
        pass
    return (fitted - start) * factor + perf_counter() - fitted, None


def with_pyckmeans(X, count=RESAMPLES, ks=KS):
    from pyckmeans import MultiCKMeans

    model = MultiCKMeans(ks, count, p_samp=0.8, p_feat=1.0, metrics=[], n_init=1)
    model.fit(X)
    return model.predict(X).ckmeans_results[list(ks).index(CHECKED_K)].cl


def with_consensusclustering(X, count=RESAMPLES):
    from consensusclustering import ConsensusClustering
    from sklearn.cluster import KMeans

    ConsensusClustering(KMeans(n_init=1), KS[0], KS[-1], count, 0.8, rng=0).fit(X)


def run_r(task, *arguments, X=None):
    """The numbers that a task of consensus.R writes."""
    with TemporaryDirectory() as directory:
        if X is not None:
            np.savetxt(Path(directory, "in.txt"), X)
        script = Path(__file__).resolve().with_suffix(".R")
        command = ["Rscript", script, task, *map(str, arguments)]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        return np.loadtxt(Path(directory, "out.txt"))


def has_r(package):
    command = ["Rscript", "-e", f"q(status = system.file(package = '{package}') == '')"]
    return bool(shutil.which("Rscript")) and subprocess.run(command).returncode == 0


def ccplus(X, algorithm, distance, largest_k=KS[-1], count=RESAMPLES, timed=RESAMPLES):
    def call():
        seconds, *labels = run_r("fit", algorithm, distance, largest_k, count, timed, X=X)
        return float(seconds), labels if timed == count else None

    return {CCPLUS: SelfTimed(call)} if has_r(CCPLUS) else {}


def small():
    X = blobs(300, 2)
    return {
        OURS: partial(ours, X, n_init=1),
        BASELINE: partial(baseline, X),
        "pyckmeans": partial(with_pyckmeans, X),
        "consensusclustering": Scaled(partial(with_consensusclustering, X, 10), 10),
        **ccplus(X, "km", "euclidean"),
    }


def medium():
    X = blobs(2_000, 20)
    return {
        OURS: partial(ours, X, n_init=1),
        COUNTS: SelfTimed(partial(baseline_counts, X, 1)),
        BASELINE: partial(baseline, X),
        "pyckmeans": Scaled(partial(with_pyckmeans, X, ks=[CHECKED_K]), len(KS)),
        "consensusclustering": Scaled(partial(with_consensusclustering, X, 2), 50),
    }


def large():
    X = blobs(10_000, 50)
    return {OURS: partial(ours, X, n_init=1), COUNTS: SelfTimed(partial(baseline_counts, X, 5))}


def million():
    X = blobs(1_000_000, 20)

    def fits():
        kmeans_runs(X, 2)

    return {OURS: partial(ours, X, n_init=1), FITS: Scaled(fits, RESAMPLES / 2)}


def average_linkage():
    X = blobs(2_000, 20)
    return {OURS: partial(ours, X, clusterer="average"), **ccplus(X, "hc", "euclidean", timed=6)}


def leukaemia():
    if not has_r("ALL"):
        pytest.skip("needs R's ALL package")
    X, options = run_r("leukaemia"), {"clusterer": "average", "metric": "correlation"}
    return {
        OURS: partial(ours, X, range(2, 7), n_resamples=1000, **options),
        **ccplus(X, "hc", "pearson", 6, 1000, 1000),
    }


def default_starts(n, d):
    return {OURS: partial(ours, blobs(n, d))}


def case(title, setup, floors=None, quick=False):
    return Case(f"Consensus {title}", setup, floors or {}, same_clusters, quick)


CASES = [
    case("300x2, k-means", small, {"fastest": 100}, quick=True),
    case("2,000x20, k-means", medium, {COUNTS: 12}),
    case("10,000x50, k-means", large, {COUNTS: 12}),
    case("1,000,000x20, k-means", million, {FITS: 4}),
    case("2,000x20, average linkage", average_linkage, {CCPLUS: 50}),
    case("ALL 128x5,000, correlation, K=2..6, 1,000 resamples", leukaemia, {CCPLUS: 30}),
    *(
        case(f"{n:,}x{d}, default n_init", partial(default_starts, n, d))
        for n, d in [(300, 2), (2_000, 20), (10_000, 50)]
    ),
]
