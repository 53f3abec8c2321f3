"""The labels of many resamples, packed 64 resamples to a word.

``labels[r, i]`` is the label of row i in resample r: an integer from 0, NOISE or UNSAMPLED.
``bits[i, w]`` holds the planes of resamples 64w to 64w + 63: whether the row was sampled,
whether it was in a cluster, and then each bit of its label.
"""

import numpy as np

from .._compiler.arithmetic import ceil_div
from .._compiler.decorators import kernel
from .._typing import Array

NOISE, UNSAMPLED = -1, -2
FLAG_PLANES = 2
_BLOCK_ROWS = 512


@kernel
def pack_labels(labels: Array, bits: Array, worker_index: int, worker_count: int) -> None:
    """Fill one of ``worker_count`` parts of ``bits``, int64 (n, words, planes)."""
    n, word_count, plane_count = bits.shape
    block_count = ceil_div(n, _BLOCK_ROWS)
    planes = np.empty((plane_count, _BLOCK_ROWS), np.int64)
    for task in range(worker_index, word_count * block_count, worker_count):
        word, first = task // block_count, task % block_count * _BLOCK_ROWS
        size = min(_BLOCK_ROWS, n - first)
        for plane in range(plane_count):
            for j in range(size):
                planes[plane, j] = 0
        for bit_index in range(min(64, len(labels) - 64 * word)):
            block_labels = labels[64 * word + bit_index, first : first + size]
            for j in range(size):
                planes[0, j] |= np.int64(block_labels[j] > UNSAMPLED) << bit_index
                planes[1, j] |= np.int64(block_labels[j] > NOISE) << bit_index
            for bit in range(plane_count - FLAG_PLANES):
                label_plane = planes[FLAG_PLANES + bit]
                for j in range(size):
                    label_plane[j] |= ((np.int64(block_labels[j]) >> bit) & 1) << bit_index
        for j in range(size):
            for plane in range(plane_count):
                bits[np.uintp(first + j), np.uintp(word), plane] = planes[plane, j]
