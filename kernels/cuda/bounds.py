"""Reductions of ``distances[cluster, row]``, the distances from the cluster centers to rows."""

import math

from numba_cuda_mlir import cuda

from .decorators import DeviceArray, kernel


@kernel
def reduce_center_distances(
    distances: DeviceArray, codes: DeviceArray, scale: float, offsets: DeviceArray, out: DeviceArray
) -> None:
    """Of ``distances * scale + offsets``, write the own cluster's and the least of the others."""
    row = cuda.grid(1)
    if row >= len(codes):
        return
    least = math.inf
    for cluster in range(len(offsets)):
        value = distances[cluster, row] * scale + offsets[cluster]
        if cluster == codes[row]:
            out[0, row] = value
        elif value < least:
            least = value
    out[1, row] = least


@kernel
def mark_candidates(
    distances: DeviceArray,
    codes: DeviceArray,
    scale: float,
    offsets: DeviceArray,
    limits: DeviceArray,
    word_bits: int,
    masks: DeviceArray,
) -> None:
    """Mark each row's own cluster, and those whose lower bound does not exceed its limit.

    ``limits`` is the output of `reduce_center_distances` for the upper bounds. Bit i of
    ``masks[cluster, word]`` stands for row ``word * word_bits + i``.
    """
    index = cuda.grid(1)
    cluster, word = index // masks.shape[1], index % masks.shape[1]
    if cluster >= len(masks):
        return
    bits = 0
    for bit in range(min(word_bits, len(codes) - word * word_bits)):
        row = word * word_bits + bit
        lower_bound = distances[cluster, row] * scale + offsets[cluster]
        # A bound that is NaN after an overflow excludes nothing.
        if cluster == codes[row] or not lower_bound > limits[1, row]:
            bits |= 1 << bit
    masks[cluster, word] = bits
