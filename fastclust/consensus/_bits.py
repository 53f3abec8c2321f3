"""Resamples' labels as bit planes, and the consensus between rows that is read from them."""

import numpy as np

from .._execution.limits import require_memory
from .._execution.prange import run_workers
from .._execution.threads import THREAD_COST, get_thread_count, run_ranges
from .._typing import Array
from .._validation.arrays import as_readonly_array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels.consensus.cooccurrence import fill_consensus
from ..kernels.consensus.label_bits import FLAG_PLANES, pack_labels
from ..kernels.simd.panels import allocate_empty_panels
from ..kernels.simd.tile import ROWS


def pack_label_bits(labels: Array, n_jobs: int | None) -> Array:
    """The bits, shape (n, words, planes), of ``labels``, shape (n_resamples, n)."""
    plane_count = FLAG_PLANES + int(labels.max(initial=0)).bit_length()
    bits = np.empty((labels.shape[1], ceil_div(len(labels), 64), plane_count), np.int64)
    worker_count = 1 + labels.size // THREAD_COST
    if worker_count > 1:
        worker_count = min(get_thread_count(n_jobs), worker_count)
    run_workers(pack_labels, worker_count, as_readonly_array(labels), bits)
    return bits


def pack_bit_panels(bits: Array) -> Array:
    """The layout that tiles read, padded with rows that were never sampled."""
    flat = bits.reshape(len(bits), -1)
    panels = allocate_empty_panels(len(flat), flat.shape[1], flat.dtype)
    by_row = panels.transpose(0, 2, 1)
    full_count, remainder = divmod(len(flat), by_row.shape[1])
    by_row[-1] = 0
    by_row[:full_count] = flat[: len(flat) - remainder].reshape(by_row[:full_count].shape)
    by_row[-1, :remainder] = flat[len(flat) - remainder :]
    return as_readonly_array(panels)


def estimate_pair_cost(bits: Array) -> float:
    """The approximate nanoseconds to compare two rows."""
    return float(1 + bits.shape[1])


def count_sampled_and_clustered(bits: Array) -> tuple[Array, Array]:
    flags = bits.view(np.uint64)[:, :, :FLAG_PLANES].T
    sampled_counts, clustered_counts = np.bitwise_count(flags, order="C").sum(
        axis=1, dtype=np.int32
    )
    return sampled_counts, clustered_counts


def compute_consensus_matrix(bits: Array, n_jobs: int | None) -> Array:
    """The square consensus matrix of these rows."""
    n = len(bits)
    require_memory(8 * n * n, f"A consensus matrix of {n:,} rows")
    matrix = np.empty((n, n))
    if n:
        bits, panels = as_readonly_array(bits), pack_bit_panels(bits)
        run_ranges(
            lambda start, stop: fill_consensus(bits, panels, matrix, start, stop),
            n,
            n * estimate_pair_cost(bits),
            n_jobs,
            multiple=ROWS,
            description="Consensus matrix",
        )
    np.fill_diagonal(matrix, 1)
    return matrix
