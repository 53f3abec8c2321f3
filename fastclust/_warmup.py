"""Compiling ahead of time, by running each feature on inputs that reach its kernels."""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

import fastclust

from ._config import config_context, get_setting
from ._distances import resolve_metric_name
from ._distances.metric_specs import SPECS_BY_NAME
from ._execution.threads import get_thread_count, run_blocks
from ._imports import import_dependency
from ._typing import Array
from .kernels._compiler.cache import get_cache_directories

type Feature = Literal["distances", "silhouette", "scores", "cluster", "cmeans", "consensus"]

# Algorithms change with the numbers of rows and features.
_SHAPES = (60, 1), (60, 2), (200, 2), (1500, 2), (1500, 1), (1500, 32)


def _make_sample(n: int, d: int, dtype: Any, separation: float = 9) -> tuple[Array, Array]:
    labels = np.arange(n) % 3
    X = np.random.default_rng(0).normal(size=(n, d)) + separation * labels[:, None]
    return X.astype(dtype), labels


def make_pruning_sample(dtype: Any) -> tuple[Array, Array]:
    """Clusters that overlap enough for the silhouette to use every stage of its bounds."""
    labels = np.arange(6000) % 12
    X = np.random.default_rng(0).normal(size=(len(labels), 192)) + 0.3 * labels[:, None]
    return X.astype(dtype), labels


def _generate_cases(dtype: Any, metrics: list[str]) -> Iterable[tuple[Array, Array, Any]]:
    for (n, d), metric in product(_SHAPES, metrics):
        if d in SPECS_BY_NAME[metric].warmup_features:
            yield *_make_sample(n, d, dtype), metric


def _compile_distance_kernels(dtype: Any, metrics: list[str]) -> None:
    for X, _, metric in _generate_cases(dtype, metrics):
        options = dict(SPECS_BY_NAME[metric].warmup_options)
        fastclust.pairwise_distances(X, metric=metric, **options)
        fastclust.pairwise_distances_argmin(X, X, metric=metric, metric_kwargs=options)


def _compile_silhouette_kernels(dtype: Any, metrics: list[str]) -> None:
    for X, labels, metric in _generate_cases(dtype, metrics):
        options: dict[str, Any] = {"metric": metric, **SPECS_BY_NAME[metric].warmup_options}
        fastclust.silhouette_score(X, labels, **options)
        fastclust.silhouette_estimate(X, labels, tol=0.5, random_state=0, **options)
        fastclust.evaluate(X, [labels, labels // 2], scores=["silhouette", "dunn"], **options)
    X, labels = make_pruning_sample(dtype)
    for metric in metrics:
        if SPECS_BY_NAME[metric].is_euclidean:
            options = {"metric": metric}
            fastclust.evaluate(X, [labels], scores=["silhouette", "dunn"], **options)
    X, labels = _make_sample(60, 2, dtype)
    distances = fastclust.pairwise_distances(X).astype(dtype)
    fastclust.silhouette_score(distances, labels, metric="precomputed")


def _compile_score_kernels(dtype: Any, metrics: list[str]) -> None:
    # Imported on demand, because it imports Numba.
    list_scores = import_dependency("fastclust.metrics._score_specs").list_scores
    scores: list[Any] = ["calinski_harabasz", "davies_bouldin", *list_scores("labels_true")]
    fastclust.dbcv_score(*_make_sample(60, 2, dtype))
    for (n, d), weighted in product([(60, 2), (100_000, 8)], (False, True)):
        X, labels = _make_sample(n, d, dtype)
        weights = np.ones(n) if weighted else None
        # As scikit-learn's clusterers give them, as NumPy does, as names, and of many clusters.
        labelings: list[Array] = [
            labels.astype(label_dtype) for label_dtype in ("int32", "intp", "str")
        ]
        labelings.append(np.arange(n) // 2)
        for rows in X, np.asfortranarray(X):
            fastclust.evaluate(rows, labelings[:3], scores=scores[:2], sample_weight=weights)
        for a, b in product(labelings, repeat=2):
            fastclust.evaluate(None, [a], labels_true=b, scores=scores[2:], sample_weight=weights)


def _compile_cmeans_kernels(dtype: Any, metrics: list[str]) -> None:
    fuzzy = fastclust.fuzzy
    shadowed = fuzzy.RoughFuzzyCMeans(threshold="shadowed")
    models = fuzzy.RoughCMeans(), fuzzy.RoughFuzzyCMeans(), shadowed, fuzzy.FuzzyCMeans()
    for model, n in product(models, (100_000, 60)):
        # Only overlapping clusters reach the kernels that search the margins.
        X, _ = _make_sample(n, 8, dtype, separation=1)
        model.set_params(n_clusters=3, n_init=2, max_iter=2, random_state=0).fit_transform(X)
    U = models[-1].membership_
    fuzzy.partition_entropy(U)
    fuzzy.partition_entropy(np.asfortranarray(U))
    fuzzy.xie_beni_score(X, U, models[-1].cluster_centers_)
    fuzzy.fuzzy_silhouette_score(X, U)


def _compile_consensus_kernels(dtype: Any, metrics: list[str]) -> None:
    # A caller may fit on the main thread or off it, and the two use different kernels.
    modes: set[Any] = {get_setting("threading"), "threads"}
    cases: list[tuple[Any, int, int]] = [
        *product(("kmeans", "average", "pam"), [400], [40]),
        *product(("kmeans", "average", "pam", "fcm", "rfcm"), [60], [2]),
        ("kmeans", 100_000, 8),
    ]
    for threading in modes:
        with config_context(threading=threading, n_jobs=2):
            for clusterer, n, n_resamples in cases:
                X = _make_sample(n, 8, dtype)[0]
                model = fastclust.ConsensusClustering(
                    [2, 3], clusterer=clusterer, n_resamples=n_resamples, random_state=0
                )
                model.fit(X).predict(X)
                result = model.results_[3]
                _ = result.item_consensus, result.cluster_consensus, n > 400 or result.matrix()


def _compile_cluster_kernels(dtype: Any, metrics: list[str]) -> None:
    # The linkages change algorithm and use threads with the numbers of rows and features.
    linkages: tuple[Any, ...] = "ward", "single", "average"
    for (n, d), linkage in product([(60, 2), (60, 128), (4000, 16)], linkages):
        model = fastclust.AgglomerativeClustering(linkage=linkage, n_jobs=2)
        model.fit(_make_sample(n, d, dtype)[0])
    X = _make_sample(60, 8, dtype)[0]
    names: tuple[Any, ...] = "kmeans", "average", "pam", "auto"
    for name in names:
        fastclust.select_k(X, [2, 3], clusterer=name, random_state=0).get_model().transform(X)
    fastclust.KMedoids(3, random_state=0).fit(X)
    kmeans_metrics: tuple[Any, ...] = "euclidean", "cosine"
    for n, metric in product((60, 20_000), kmeans_metrics):
        X = _make_sample(n, 32, dtype, separation=1)[0]
        fastclust.KMeans(8, metric=metric, max_iter=3, random_state=0).fit_transform(X)
    fastclust.select_k(_make_sample(20_000, 2, dtype)[0], [2, 3], n_init=2, random_state=0)


# The slowest first, so that no worker starts a long job last.
_FEATURES: dict[str, Callable[[Any, list[str]], None]] = {
    "consensus": _compile_consensus_kernels,
    "cluster": _compile_cluster_kernels,
    "cmeans": _compile_cmeans_kernels,
    "silhouette": _compile_silhouette_kernels,
    "scores": _compile_score_kernels,
    "distances": _compile_distance_kernels,
}


def _run_job(feature: str, dtype: str, metrics: list[str], threading: Any) -> None:
    with (
        config_context(client=None, threading=threading, progress=False),
        warnings.catch_warnings(action="ignore"),
    ):
        _FEATURES[feature](np.dtype(dtype), metrics)


def serve_jobs() -> None:
    """A worker's loop: run the job on each line of input, and acknowledge it."""
    for line in sys.stdin:
        _run_job(*json.loads(line))
        print(flush=True)


def _run_in_processes(jobs: list[list[Any]], worker_count: int) -> None:
    """Compilation holds a global lock, and a pool's children may not run ``prange``."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve_jobs; serve_jobs()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with ExitStack() as stack:
        workers: list[Any] = [
            stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, env=environment, text=True))
            for _ in range(worker_count)
        ]
        idle_workers = workers.copy()

        def run_job(index: int) -> None:
            worker = idle_workers.pop()
            try:
                print(json.dumps(jobs[index]), file=worker.stdin, flush=True)
                if not worker.stdout.readline():
                    raise RuntimeError(f"warmup failed for {jobs[index]}; see the error above.")
            except BaseException:
                for process in workers:
                    process.kill()
                raise
            idle_workers.append(worker)

        run_blocks(run_job, len(jobs), worker_count, description="Compiling")


def _find_writable_directory() -> Path:
    for directory in get_cache_directories():
        with suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            return directory
    raise OSError("No cache directory is writable. Set NUMBA_CACHE_DIR to one that is.")


def _as_list(names: Any) -> list[Any]:
    return list(names) if np.iterable(names) and not isinstance(names, str) else [names]


def warmup(
    features: Feature | Iterable[Feature] | None = None,
    *,
    dtypes: DTypeLike | Iterable[DTypeLike] = ("float32", "float64"),
    metrics: str | Iterable[str] = ("euclidean", "cosine", "manhattan"),
    n_jobs: int | None = None,
) -> Path:
    """Compile kernels for dense input into the disk cache, as when building a container image.

    Parameters
    ----------
    features : str or list of str, optional
        Of "distances", "silhouette", "scores", "cluster", "cmeans" and "consensus". All by
        default.
    dtypes : dtype or list of dtypes, default=("float32", "float64")
    metrics : str or list of str, default=("euclidean", "cosine", "manhattan")
        For the distances and the silhouette.
    n_jobs : int, optional
        Processes that compile at once. The default is all available cores; 1 compiles in
        this process.

    Returns
    -------
    pathlib.Path
        The directory that takes the compiled code.
    """
    feature_names = _as_list(_FEATURES if features is None else features)
    metric_names = _as_list(metrics)
    if unknown := [name for name in feature_names if name not in _FEATURES]:
        raise ValueError(f"Unknown features {unknown}. The features are {', '.join(_FEATURES)}.")
    if unknown := [name for name in metric_names if resolve_metric_name(name, {}) is None]:
        raise ValueError(f"The metrics {unknown} have no kernel to compile.")
    directory = _find_writable_directory()
    # Neighboring jobs are of different features, so workers seldom compile the same kernel.
    jobs: list[list[Any]] = [
        [feature, np.dtype(dtype).str, metric_names, get_setting("threading")]
        for dtype, feature in product(_as_list(dtypes), feature_names)
    ]
    worker_count = min(get_thread_count(n_jobs), len(jobs))
    if worker_count > 1:
        _run_in_processes(jobs, worker_count)
    elif jobs:
        run_blocks(lambda index: _run_job(*jobs[index]), len(jobs), 1, description="Compiling")
    return directory
