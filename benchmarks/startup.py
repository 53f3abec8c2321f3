"""Each feature's first call in a new process: with an empty cache, and then with a full one.

    python -m benchmarks.startup

Times are of the whole process, imports included.
"""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

DATA = "import numpy as np; X = np.random.rand({}, {}); y = np.arange(len(X)) % 4"
CALLS = [
    ("silhouette_score(X, y)", 500, 2),
    ("silhouette_score(X, y)", 5000, 16),
    ("silhouette_score(X, y, metric='cosine')", 5000, 16),
    ("silhouette_score(X, y, metric='manhattan')", 5000, 16),
    ("silhouette_estimate(X, y)", 100_000, 16),
    ("pairwise_distances(X)", 500, 16),
    ("pairwise_distances(X, metric='minkowski', p=1.5)", 500, 16),
    ("calinski_harabasz_score(X, y)", 500, 16),
    ("davies_bouldin_score(X, y)", 500, 16),
    ("adjusted_mutual_info_score(y, y // 2)", 500, 1),
    ("evaluate(X, [y, y // 2], labels_true=y)", 500, 16),
    ("select_k(X)", 500, 16),
    ("FuzzyCMeans(3).fit(X)", 500, 2),
    ("RoughFuzzyCMeans(3).fit(X)", 500, 2),
    ("ConsensusClustering().fit(X)", 500, 16),
    ("ConsensusClustering(clusterer='average').fit(X)", 500, 16),
    ("ConsensusClustering(clusterer='pam').fit(X)", 500, 16),
    ("ConsensusClustering(3, clusterer='rfcm', n_resamples=10).fit(X)", 500, 2),
]


def time_process(module, call, n, d, **variables):
    code = f"{DATA.format(n, d)}; import {module} as module; module.{call}"
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package has its bytecode.
    start = perf_counter()
    subprocess.run(
        [sys.executable, "-W", "ignore", "-c", code], env=os.environ | variables, check=True
    )
    return perf_counter() - start


def main():
    print("| Call | X | Empty cache, s | Full cache, s |\n|---|---|--:|--:|")
    for call, n, d in CALLS:
        with TemporaryDirectory() as cache:
            cold, *warm = (
                time_process("fastclust", call, n, d, NUMBA_CACHE_DIR=cache) for _ in range(3)
            )
        print(f"| `{call}` | {n:,}×{d} | {cold:.1f} | {min(warm):.2f} |")
    theirs = min(time_process("sklearn.metrics", *CALLS[0]) for _ in range(3))
    print(f"\nWith scikit-learn, the first of these takes {theirs:.2f} s.")


if __name__ == "__main__":
    main()
