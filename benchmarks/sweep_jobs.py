"""For each public function and estimator: its peers, their cost, and how answers compare."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics as sk
from sklearn.cluster import AgglomerativeClustering, KMeans

import fastclust
from benchmarks.case import OURS, genieclust
from benchmarks.sweep_data import FLOATS
from tests.reference import cmeans

SKLEARN = "scikit-learn"
SPARSE_METRICS = ("euclidean", "cosine", "manhattan")
DELEGATED = "russellrao"  # It stands for the metrics that have no kernel.
METRICS = (
    *("euclidean", "euclidean", "euclidean", *SPARSE_METRICS, *SPARSE_METRICS),
    *("sqeuclidean", "correlation", "chebyshev", "minkowski", "seuclidean", "mahalanobis"),
    *("canberra", "braycurtis", "hamming", "jaccard", "haversine", "nan_euclidean", DELEGATED),
)
ARRAYS = ("C", "Fortran", "strided")
RESAMPLES = 10
ITERATIONS = 5


class Job(NamedTuple):
    """``setup(name, data)`` returns ``{contender: call}`` and ``check(ours, first_peer)``.

    ``seconds(draw)`` is the rough cost of that peer, and infinite for a draw it cannot take.
    """

    setup: Callable
    seconds: Callable
    shown: str  # The fields of the draw that matter.
    metrics: tuple[str, ...] = ("euclidean",)
    weight: float = 1


def make_allclose_check(data, slack=1):
    """A check to the digits that the peer has, relative to its largest value."""
    tolerance = slack * (1e-3 if data.spec.dtype == "float32" else 1e-6)

    def check(ours, theirs):
        ours, theirs = (np.asarray(a, float) for a in (ours, theirs))
        scale = max(np.abs(theirs[np.isfinite(theirs)]).max(initial=0), 1)
        assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)

    return check


def make_paired_calls(name, *arguments, **options):
    theirs = next(getattr(m, name) for m in (sk, sk.cluster, sk.pairwise) if hasattr(m, name))
    return {
        OURS: partial(getattr(fastclust, name), *arguments, **options),
        SKLEARN: partial(theirs, *arguments, **options),
    }


def as_dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, float)


def compute_exclusion_cost(is_unsupported):
    return np.inf if is_unsupported else 0


# Label scores


def prepare_label_score(name, data):
    pair = data.named(data.y), data.named(data.noisy_labels())
    check = partial(assert_allclose, rtol=1e-7, atol=1e-9)
    if name == "clustering_accuracy":

        def matching():
            table = sk.cluster.contingency_matrix(*pair)
            return table[linear_sum_assignment(table, maximize=True)].sum() / data.spec.n

        return {OURS: partial(fastclust.clustering_accuracy, *pair), SKLEARN: matching}, check
    calls = make_paired_calls(name, *pair)
    if "rand" in name and data.spec.label_form in ("int64", "int32") and data.spec.k <= 1000:
        calls |= genieclust(f"compare_partitions.{name}", *pair)
    return calls, check


def estimate_label_seconds(s, per_cell=0.0, per_term=0.0):
    return 3 * s.label_seconds() + per_cell * s.k**2 + per_term * s.n * s.k


# Scores from centroids


def prepare_trace_score(name, data):
    X, y = data.held(data.rows()), data.named(data.y)
    if hasattr(sk, name):
        calls = make_paired_calls(name, X, y)
        if sparse.issparse(X):
            calls[SKLEARN] = lambda: getattr(sk, name)(X.toarray(), y)
        return calls, make_allclose_check(data)

    def by_products():
        rows, (_, codes, sizes) = as_dense(X), np.unique(y, return_inverse=True, return_counts=True)
        members = sparse.csc_array((np.ones(len(rows)), codes, np.arange(len(rows) + 1)))
        centroids = members @ rows / sizes[:, None]
        within = ((rows - centroids[codes]) ** 2).sum()
        if name == "inertia_score":
            return within
        return sizes @ ((centroids - rows.mean(axis=0)) ** 2).sum(axis=1), within

    return {
        OURS: partial(getattr(fastclust, name), X, y),
        "NumPy": by_products,
    }, make_allclose_check(data)


def estimate_linear_seconds(s):
    return s.input_seconds(s.n * s.d) + s.label_seconds()


def estimate_per_cluster_seconds(s):
    # Few booleans give equal centroids, which the peer tells apart by its rounding errors.
    cost = s.k * (4e-4 + 1e-9 * s.n + 3e-8 * s.k)
    return (
        estimate_linear_seconds(s)
        + cost
        + compute_exclusion_cost(s.dtype not in FLOATS and s.d < 16 and s.k > 25)
    )


# Distances


def estimate_pair_seconds(s, m=None):
    m = m or s.n
    fast = s.metric in ("euclidean", "cosine", "nan_euclidean") and s.container != "sparse"
    per_feature = s.d if s.metric == "mahalanobis" else 0.1 if fast else 2
    is_unsupported = (
        (s.container == "sparse" and s.metric not in SPARSE_METRICS)
        or (s.metric in ("jaccard", DELEGATED) and s.dtype != "bool")
        or (s.metric in ("correlation", "mahalanobis", "seuclidean") and s.dtype not in FLOATS)
        or (s.metric in ("haversine", "nan_euclidean", "braycurtis") and s.dtype not in FLOATS)
        or (s.metric == "correlation" and s.d < 3)
        or (s.metric == "mahalanobis" and (s.d == 1 or s.n < 4 * s.d))
    )
    per_pair = 25 + 50 * (s.metric == "haversine") + per_feature * s.d
    return (
        s.input_seconds((s.n + m) * s.d)
        + 1e-9 * s.n * m * per_pair
        + compute_exclusion_cost(is_unsupported)
    )


def estimate_matrix_seconds(s):
    needs_spread = s.m and s.metric in ("seuclidean", "mahalanobis")
    # For boolean metrics the peer reads X.dtype before it converts X.
    needs_array = s.metric in ("jaccard", DELEGATED) and s.container not in ARRAYS
    return estimate_pair_seconds(s, s.m) + compute_exclusion_cost(needs_spread or needs_array)


def make_matrix_pair(data):
    s = data.spec
    rows = data.rows(np.r_[data.y, data.rng.integers(s.k, size=s.m)])
    if s.metric == "nan_euclidean":
        rows[data.rng.random(rows.shape) < 0.1] = np.nan
    return data.held(rows[: s.n]), data.held(rows[s.n :]) if s.m else None


def get_metric_options(data):
    metric = data.spec.metric
    return {"metric": metric, "p": 3} if metric == "minkowski" else {"metric": metric}


def prepare_distance_matrix(name, data):
    s, (X, Y) = data.spec, make_matrix_pair(data)
    calls = make_paired_calls(
        name, X, Y, **(get_metric_options(data) if name.startswith("pairwise") else {})
    )
    if name == "pairwise_distances_chunked":
        calls = {who: partial(lambda call: list(call()), call) for who, call in calls.items()}
        return calls, lambda *bands: make_allclose_check(data)(*map(np.vstack, bands))
    if s.metric in SPARSE_METRICS and s.container != "sparse" and s.n * (s.m or s.n) * s.d < 1e8:
        scipy_name = s.metric.replace("manhattan", "cityblock")
        calls["SciPy"] = partial(cdist, X, X if Y is None else Y, scipy_name)
    return calls, make_allclose_check(data)


def prepare_nearest(name, data):
    X, Y = make_matrix_pair(data)

    def check(ours, theirs):
        if name.endswith("_min"):
            make_allclose_check(data)(ours[1], theirs[1])
            ours, theirs = ours[0], theirs[0]
        # Ties may go either way, so compare the distances at the two choices.
        D, rows = sk.pairwise_distances(X, Y, **get_metric_options(data)), np.arange(len(ours))
        make_allclose_check(data)(D[rows, ours], D[rows, theirs])

    options = get_metric_options(data)
    return make_paired_calls(name, X, Y, metric=options.pop("metric"), metric_kwargs=options), check


def prepare_all_pairs_score(name, data):
    X, y, options = data.rows(), data.named(data.y), get_metric_options(data)
    if data.spec.metric == "precomputed":
        X = cdist(X, X).astype(data.spec.dtype)
    X = data.held(X)
    if hasattr(sk, name):
        return make_paired_calls(name, X, y, **options), make_allclose_check(data, 10)
    ours = partial(getattr(fastclust, name), X, y, **options)
    if name == "silhouette_estimate":
        exact = partial(sk.silhouette_score, X, y, **options)
        calls = {OURS: lambda: ours(random_state=0)[0], SKLEARN: exact}
        return calls, partial(assert_allclose, atol=0.01)

    def dunn():
        D, same = sk.pairwise_distances(X, **options), data.y[:, None] == data.y
        return D[~same].min() / D[same].max()

    return {OURS: ours, SKLEARN: dunn}, make_allclose_check(data)


def estimate_silhouette_seconds(s):
    if s.metric == "precomputed":
        return s.input_seconds(s.n**2) + compute_exclusion_cost(
            s.dtype not in FLOATS or s.container == "sparse"
        )
    # The peer refuses NaN, and with few distinct rows or directions it scores its rounding.
    noise = s.d < 16 and (s.dtype not in FLOATS or s.container == "sparse" or s.metric == "cosine")
    return estimate_pair_seconds(s) + compute_exclusion_cost(noise)


def prepare_many_scores(name, data):
    X = data.held(data.rows())
    labelings = [data.named(y) for y in (data.y, data.noisy_labels(), data.noisy_labels())]
    scores = ["silhouette", "calinski_harabasz", "davies_bouldin"]

    def ours():
        table = fastclust.evaluate(X, labelings, scores=scores)
        return [table[score] for score in scores]

    def loop():
        given = [X, *[X.toarray() if sparse.issparse(X) else X] * 2]
        return [
            [getattr(sk, f"{score}_score")(rows, y) for y in labelings]
            for score, rows in zip(scores, given, strict=True)
        ]

    check = make_allclose_check(data, 10)
    return {OURS: ours, SKLEARN: loop}, lambda *tables: list(map(check, *tables, strict=True))


# Choosing K, and consensus


def prepare_choose_k(name, data):
    X, ks = data.held(data.rows()), range(max(data.spec.k - 2, 2), data.spec.k + 3)

    def loop():
        fits = [KMeans(k, n_init=3, random_state=0).fit(X) for k in ks]
        return fits, [sk.silhouette_score(X, fit.labels_) for fit in fits]

    def check(ours, theirs):
        make_allclose_check(data, 10)(
            np.max(ours.scores["silhouette"]), sk.silhouette_score(X, ours.labels)
        )
        ratios = ours.scores["inertia"] / [fit.inertia_ for fit in theirs[0]]
        assert np.median(ratios) < 1.25, f"Our partitions have {ratios} times the inertia."

    return {
        OURS: partial(fastclust.select_k, X, ks, n_init=3, random_state=0),
        SKLEARN: loop,
    }, check


def estimate_kmeans_seconds(s):
    return 5e-3 + s.input_seconds(s.n * s.d) + s.k * (5e-4 + 5e-9 * s.n * (s.d + 10))


def count_coclustered(runs):
    """The consensus matrix by matrix products. A negative label was not drawn."""
    drawn = np.float32(runs >= 0)
    members = np.vstack([run == np.arange(run.max() + 1)[:, None] for run in runs], dtype="f4")
    matrix = members.T @ members / np.maximum(drawn.T @ drawn, 1)
    np.fill_diagonal(matrix, 1)
    return matrix


def prepare_consensus(name, data):
    s, X = data.spec, data.held(data.rows())
    draws = [np.sort(data.rng.permutation(s.n)[: s.n * 4 // 5]) for _ in range(RESAMPLES)]
    clusterer, peer = "kmeans", KMeans(s.k, n_init=3, random_state=0)
    if s.metric != "euclidean":
        clusterer = "average"
        peer = AgglomerativeClustering(s.k, metric=s.metric, linkage=clusterer)
    model = fastclust.ConsensusClustering(
        s.k, clusterer=clusterer, metric=s.metric, resamples=draws, n_init=3, random_state=0
    )

    def loop():
        rows, runs = as_dense(X), np.full((RESAMPLES, s.n), -1)
        for run, drawn in zip(runs, draws, strict=True):
            run[drawn] = peer.fit_predict(rows[drawn])
        matrix = count_coclustered(runs)
        AgglomerativeClustering(s.k, metric="precomputed", linkage="average").fit(1 - matrix)
        return matrix

    def check(ours, theirs):
        # The two reach different local optima, so each is compared with the true clusters.
        errors = [np.abs(M - (data.y[:, None] == data.y)).mean() for M in (ours, theirs)]
        assert errors[0] < errors[1] + 0.1, errors

    return {OURS: lambda: model.fit(X).results_[s.k].matrix(), SKLEARN: loop}, check


def estimate_consensus_seconds(s):
    fit = estimate_kmeans_seconds(s) if s.metric == "euclidean" else estimate_pair_seconds(s)
    return RESAMPLES * fit + 6e-8 * s.n**2 + compute_exclusion_cost(s.container == "sparse")


def prepare_consensus_function(name, data):
    runs = np.array([data.noisy_labels() for _ in range(RESAMPLES)])
    ours = getattr(fastclust.consensus, name)
    if name == "consensus_matrix":
        given = runs.tolist() if data.spec.container == "list" else runs
        calls = {OURS: partial(ours, given), "NumPy": lambda: count_coclustered(np.asarray(given))}
        return calls, make_allclose_check(data)
    # Scaled off the bounds of PAC, where float32 and float64 would compare differently.
    M = data.held((count_coclustered(runs) * 0.99).astype(data.spec.dtype))

    def score_pairs():
        upper = np.asarray(M)[~np.tri(data.spec.n, dtype=bool)]
        terms = (upper > 0.1) & (upper <= 0.9) if name == "pac_score" else (2 * upper - 1) ** 2
        return terms.mean()

    return {OURS: partial(ours, M), "NumPy": score_pairs}, make_allclose_check(data)


def estimate_square_seconds(s):
    return s.input_seconds(s.n**2) + 3e-10 * s.n**2 * s.k + exclude_integer_or_sparse(s)


def exclude_integer_or_sparse(s):
    return compute_exclusion_cost(s.dtype not in FLOATS or s.container == "sparse")


# Soft clustering


def make_cmeans_start(data):
    """Rows, centers near their clusters' means, and the memberships in those."""
    rows = data.rows()
    sums = np.zeros((data.spec.k, data.spec.d))
    np.add.at(sums, data.y, rows)
    centers = sums / np.bincount(data.y)[:, None] + 0.01 * data.rng.standard_normal(sums.shape)
    inverse = 1 / cdist(rows, centers, "sqeuclidean")
    return data.held(rows), centers, inverse / inverse.sum(axis=1, keepdims=True)


def prepare_soft_fit(name, data):
    (X, start, U), k = make_cmeans_start(data), data.spec.k
    # A sample that rounding moves between regions sends later iterations apart.
    steps = ITERATIONS if name == "FuzzyCMeans" or data.spec.dtype != "float32" else 1
    softness = {"threshold": 1.5} if name == "RoughCMeans" else {"m": 2.0}  # As the peers have.
    model = getattr(fastclust, name)(k, init=start, n_init=1, max_iter=steps, tol=0, **softness)
    calls = {OURS: lambda: model.fit(X).cluster_centers_}

    def iterate(step):
        rows, centers = as_dense(X), start
        for _ in range(steps):
            centers = step(rows, centers)
        return centers

    if name == "FuzzyCMeans":
        from skfuzzy import cmeans as fit

        calls["scikit-fuzzy"] = lambda: fit(as_dense(X).T, k, 2, 0, steps, init=U.T)[0]
    else:
        step = cmeans.rough_step if name == "RoughCMeans" else cmeans.rough_fuzzy_step
        if name == "RoughFuzzyCMeans" and data.spec.n > 1000:  # Its adaptive cut is quadratic.
            step = partial(step, threshold=model.set_params(threshold="mean").threshold)
        calls["NumPy"] = partial(iterate, lambda *state: step(*state).centers)
    return calls, make_allclose_check(data, 10)


def estimate_soft_seconds(s):
    cost = ITERATIONS * s.k * (1e-4 + 8e-9 * s.n * (s.d + 8))
    # With few distinct rows, clusters empty at once, and the peers refill them otherwise.
    crowded = s.k > s.n // 10 or (s.dtype not in FLOATS and s.d < 8)
    return (
        estimate_linear_seconds(s)
        + cost
        + compute_exclusion_cost(s.container == "sparse" or crowded)
    )


def prepare_fuzzy_index(name, data):
    X, centers, U = make_cmeans_start(data)
    held = data.held(U.astype(data.spec.dtype))

    def silhouette(U):
        top = np.sort(U, axis=1)
        return np.average(sk.silhouette_samples(X, U.argmax(1)), weights=top[:, -1] - top[:, -2])

    def xie_beni(U):
        apart = cdist(centers, centers, "sqeuclidean")[~np.eye(len(centers), dtype=bool)].min()
        return (U**2 * sk.euclidean_distances(X, centers, squared=True)).sum() / len(U) / apart

    arguments, formula = {
        "partition_coefficient": ([held], lambda U: np.einsum("ik,ik", U, U) / len(U)),
        "partition_entropy": ([held], lambda U: -(U * np.log(U)).sum() / len(U)),
        "xie_beni_score": ([X, held, centers], xie_beni),
        "fuzzy_silhouette_score": ([X, held], silhouette),
    }[name]
    ours = partial(getattr(fastclust.fuzzy, name), *arguments)
    return {OURS: ours, "NumPy": lambda: formula(np.asarray(held))}, make_allclose_check(data)


def estimate_index_seconds(s):
    return (
        estimate_linear_seconds(s)
        + s.input_seconds(s.n * s.k * (1 + s.d / 25))
        + exclude_integer_or_sparse(s)
    )


def sum_costs(*costs, times=1):
    return lambda s: times * sum(cost(s) for cost in costs)


LABELS, ROWS = "n k skewed label_form", "n d k skewed dtype container"
SCORED, PAIRS = f"{ROWS} label_form metric", "n m d dtype container metric"
LABEL_JOB = Job(prepare_label_score, estimate_label_seconds, LABELS, weight=0.5)
TABLE_JOB = LABEL_JOB._replace(seconds=partial(estimate_label_seconds, per_cell=5e-8))
SILHOUETTE_JOB = Job(
    prepare_all_pairs_score,
    estimate_silhouette_seconds,
    SCORED,
    (*(metric for metric in METRICS if metric != "nan_euclidean"), "precomputed", "precomputed"),
    weight=2,
)
ARGMIN_JOB = Job(
    prepare_nearest,
    sum_costs(estimate_matrix_seconds, lambda s: compute_exclusion_cost(not s.m), times=2),
    PAIRS,
    tuple(m for m in METRICS if m not in ("seuclidean", "mahalanobis", "nan_euclidean")),
)
INDEX_JOB = Job(prepare_fuzzy_index, estimate_index_seconds, ROWS, weight=0.5)
SQUARE_JOB = Job(
    prepare_consensus_function, estimate_square_seconds, "n k dtype container", weight=0.5
)
JOBS = {
    **dict.fromkeys(
        (
            *("rand_score", "adjusted_rand_score", "fowlkes_mallows_score"),
            *("pair_confusion_matrix", "mutual_info_score", "normalized_mutual_info_score"),
            *("homogeneity_score", "completeness_score", "v_measure_score"),
            "homogeneity_completeness_v_measure",
        ),
        LABEL_JOB,
    ),
    "adjusted_mutual_info_score": LABEL_JOB._replace(
        seconds=partial(estimate_label_seconds, per_cell=1e-7, per_term=1e-7)
    ),
    "contingency_matrix": TABLE_JOB,
    "clustering_accuracy": TABLE_JOB,
    "scatter_traces": Job(prepare_trace_score, estimate_linear_seconds, f"{ROWS} label_form"),
    "inertia_score": Job(prepare_trace_score, estimate_linear_seconds, f"{ROWS} label_form"),
    "calinski_harabasz_score": Job(
        prepare_trace_score, estimate_per_cluster_seconds, f"{ROWS} label_form"
    ),
    "davies_bouldin_score": Job(
        prepare_trace_score, estimate_per_cluster_seconds, f"{ROWS} label_form"
    ),
    "pairwise_distances": Job(
        prepare_distance_matrix, estimate_matrix_seconds, PAIRS, METRICS, weight=4
    ),
    "pairwise_distances_chunked": Job(
        prepare_distance_matrix, estimate_matrix_seconds, PAIRS, METRICS
    ),
    **{
        f"{metric}_distances": Job(
            prepare_distance_matrix, estimate_matrix_seconds, PAIRS, (metric,)
        )
        for metric in (*SPARSE_METRICS, "nan_euclidean")
    },
    "pairwise_distances_argmin": ARGMIN_JOB,
    "pairwise_distances_argmin_min": ARGMIN_JOB,
    "silhouette_score": SILHOUETTE_JOB,
    "silhouette_samples": SILHOUETTE_JOB,
    "silhouette_estimate": Job(
        prepare_all_pairs_score, estimate_silhouette_seconds, SCORED, SPARSE_METRICS
    ),
    "dunn_score": Job(prepare_all_pairs_score, estimate_silhouette_seconds, SCORED, SPARSE_METRICS),
    "evaluate": Job(
        prepare_many_scores,
        sum_costs(estimate_silhouette_seconds, estimate_per_cluster_seconds, times=3),
        SCORED,
    ),
    "select_k": Job(
        prepare_choose_k,
        sum_costs(estimate_silhouette_seconds, estimate_kmeans_seconds, times=5),
        ROWS,
    ),
    "ConsensusClustering": Job(
        prepare_consensus,
        estimate_consensus_seconds,
        f"{ROWS} metric",
        ("euclidean", "euclidean", "manhattan"),
    ),
    **dict.fromkeys(("consensus_matrix", "pac_score", "sharpness_score"), SQUARE_JOB),
    **dict.fromkeys(
        ("FuzzyCMeans", "RoughCMeans", "RoughFuzzyCMeans"),
        Job(prepare_soft_fit, estimate_soft_seconds, ROWS),
    ),
    **dict.fromkeys(("partition_coefficient", "partition_entropy", "xie_beni_score"), INDEX_JOB),
    "fuzzy_silhouette_score": INDEX_JOB._replace(
        seconds=sum_costs(estimate_index_seconds, estimate_pair_seconds)
    ),
}
