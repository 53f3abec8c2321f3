"""Each linear kernel's speed as a share of the memory bandwidth measured in the same run.

    python -m benchmarks.bandwidth [--only PATTERN] [--megabytes 400]

A kernel is charged only the bytes that it must read and write. Those that only read are set
beside a NumPy reduction, and the others beside a copy, each on as many threads.
"""

import argparse
from fnmatch import fnmatch
from functools import partial
from timeit import repeat

import numpy as np

import fastclust
from fastclust._execution.limits import count_available_cores
from fastclust._execution.threads import run_blocks
from fastclust._validation.arrays import as_readonly_array
from fastclust.kernels.arrays import labels
from fastclust.kernels.arrays.conversion import copy_column_major_rows
from fastclust.kernels.arrays.magnitude import find_magnitude_range
from fastclust.kernels.scores import contingency, traces

THREADS = count_available_cores()
N_CLUSTERS = 20
rng = np.random.default_rng(0)


def in_parts(task, n_items):
    """A call that gives each thread one slice of ``range(n_items)``."""
    edges = np.linspace(0, n_items, THREADS + 1).astype(int).tolist()
    return partial(run_blocks, lambda part: task(slice(*edges[part : part + 2])), THREADS, THREADS)


def rate(call, n_bytes):
    """Gigabytes a second, at best."""
    return n_bytes / min(repeat(call, number=1, repeat=6)) / 1e9


def matrix(size, d, dtype="f8"):
    return as_readonly_array(rng.random((size // (d * np.dtype(dtype).itemsize), d), dtype))


def codes(n):
    return as_readonly_array(rng.integers(N_CLUSTERS, size=n))


# Each of these returns a call, the bytes that it reads, and the bytes that it writes.


def reduction(size):
    a = codes(size // 8)
    return in_parts(lambda rows: a[rows].max(), len(a)), size, 0


def copy(size):
    a, out = codes(size // 16), np.empty(size // 16, np.intp)
    return in_parts(lambda rows: np.positive(a[rows], out[rows]), len(a)), a.nbytes, out.nbytes


def magnitude(size):
    a = matrix(size, 1).ravel()
    return in_parts(lambda rows: find_magnitude_range(a, rows.start, rows.stop), len(a)), size, 0


def label_range(size):
    a = codes(size // 8)
    return in_parts(lambda rows: labels.find_label_range(a[rows]), len(a)), size, 0


def count_labels(size):
    a = codes(size // 8)

    def task(rows):
        labels.count_labels(a[rows], 0, None, np.zeros(1000, np.int64))

    return in_parts(task, len(a)), size, 0


def count_pairs(size):
    a, b = codes(size // 16), codes(size // 16)

    def task(rows):
        contingency.count_pairs(a[rows], 0, b[rows], 0, None, np.zeros((100, 100), np.int64))

    return in_parts(task, len(a)), size, 0


def renumber(size):
    a, numbers, out = codes(size // 16), codes(N_CLUSTERS), np.empty(size // 16, np.intp)
    call = in_parts(lambda rows: labels.map_codes(a[rows], 0, numbers, out[rows]), len(a))
    return call, a.nbytes, out.nbytes


def truncate(size):
    a, out = as_readonly_array(codes(size // 16), float), np.empty(size // 16, np.intp)
    return (
        in_parts(lambda rows: labels.convert_to_integers(a[rows], out[rows]), len(a)),
        a.nbytes,
        out.nbytes,
    )


def transpose(size, d):
    columns = as_readonly_array(matrix(size // 2, d).reshape(d, -1))
    out = np.empty(columns.shape[::-1])
    call = in_parts(lambda rows: copy_column_major_rows(columns, rows.start, out[rows]), len(out))
    return call, out.nbytes, out.nbytes


def cluster_sums(kernel, size, d, dtype="f8"):
    X = matrix(size, d, dtype)
    y, anchors = codes(len(X)), rng.random((N_CLUSTERS, d))

    def task(rows):
        kernel(X[rows], y[rows], None, anchors, np.zeros((1000, d)), np.zeros(1000))

    return in_parts(task, len(X)), X.nbytes + y.nbytes, 0


def over_square(score, size):
    n = int((size // 8) ** 0.5)
    square = rng.random((n, n))
    np.fill_diagonal(square, 0)
    if score == "pac_score":  # It reads one triangle.
        return partial(fastclust.consensus.pac_score, square), square.nbytes // 2, 0
    return partial(fastclust.silhouette_score, square, codes(n), metric="precomputed"), size, 0


def over_memberships(score, size):
    U = matrix(size, N_CLUSTERS)
    return partial(getattr(fastclust.fuzzy, score), U / U.sum(axis=1, keepdims=True)), size, 0


KERNELS = {
    "find_magnitude_range": magnitude,
    "label_range": label_range,
    "count_labels": count_labels,
    "count_pairs": count_pairs,
    "renumber": renumber,
    "truncate": truncate,
    **{f"copy_rows, d={d}": partial(transpose, d=d) for d in (3, 32, 300)},
    **{
        f"{kernel.__name__}, d={d}, {dtype}": partial(cluster_sums, kernel, d=d, dtype=dtype)
        for kernel in (traces.sum_deviations, traces.sum_radii)
        for dtype, widths in [("float64", (2, 10, 32, 50, 300)), ("float32", (10, 32, 300))]
        for d in widths
    },
    "precomputed silhouette_score": partial(over_square, "silhouette_score"),
    "pac_score": partial(over_square, "pac_score"),
    "partition_coefficient": partial(over_memberships, "partition_coefficient"),
    "partition_entropy": partial(over_memberships, "partition_entropy"),
}


def measure(setup, size):
    call, n_read, n_written = setup(size)
    return rate(call, n_read + n_written), n_written > 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", default=["*"], help="names or patterns of kernels")
    parser.add_argument("--megabytes", type=int, default=400, help="far more than the CPU's cache")
    options = parser.parse_args()
    size = options.megabytes * 10**6
    limits = [measure(setup, size)[0] for setup in (reduction, copy)]
    print(f"{THREADS} threads read {limits[0]:.1f} GB/s, and copy {limits[1]:.1f} GB/s.\n")
    print("| Kernel | GB/s | Share |\n|---|--:|--:|")
    for name, setup in KERNELS.items():
        if any(fnmatch(name, pattern) for pattern in options.only):
            speed, writes = measure(setup, size)
            print(f"| {name} | {speed:.1f} | {speed / limits[writes]:.0%} |")


if __name__ == "__main__":
    main()
