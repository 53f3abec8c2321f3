"""Numbering, counting and grouping labels without sorting them."""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@inline
def get_weight(weights: Array | None, row: int) -> float:
    if weights is None:
        return 1
    return weights[np.uintp(row)]  # type: ignore[no-any-return]


@kernel
def find_label_range(values: Array) -> tuple[int, int]:
    """The least and greatest of at least one integer."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return low, high


@kernel
def convert_to_integers(floats: Array, integers: Array) -> bool:
    """Copy floats to integers. Returns whether all were whole and small enough for float32."""
    invalid_count = 0
    for i in range(len(floats)):
        value = floats[i] if abs(floats[i]) <= 2**24 else 0
        integers[i] = np.int32(value)
        invalid_count += integers[i] != floats[i]
    return invalid_count == 0


@kernel
def count_labels(values: Array, low: int, weights: Array | None, counts: Array) -> None:
    """Add each row's weight to ``counts[value - low]``, skipping values below ``low``."""
    for i in range(len(values)):
        if values[i] >= low:
            counts[np.uintp(values[i] - low)] += get_weight(weights, i)


@kernel
def map_codes(values: Array, low: int, code_map: Array, codes: Array) -> None:
    """``codes[:] = code_map[values - low]``; ``codes`` may be ``values``."""
    for i in range(len(values)):
        codes[i] = code_map[np.uintp(values[i] - low)]


@inline
def _hash_key(keys: Array, row: int) -> np.uint64:
    mixed = np.uint64(0)
    for word in range(keys.shape[1]):
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ keys[row, word]) * _HASH_MULTIPLIER
    return mixed


@inline
def _are_keys_different(keys: Array, row: int, others: Array, other: int) -> bool:
    bits = np.uint64(0)
    for word in range(keys.shape[1]):
        bits |= keys[row, word] ^ others[np.uintp(other), word]
    return bool(bits)


@kernel
def encode_keys(
    keys: Array, codes: Array, table: Array, shift: int, distinct: Array, count: int
) -> tuple[int, int]:
    """Number the rows of ``keys`` in order of first appearance, by hashing.

    ``distinct[:count]`` are the keys met so far, and ``table`` holds one more than their
    numbers in ``2 ** (64 - shift)`` buckets. Stops early when ``distinct`` is full.
    Returns the rows done and the new count.
    """
    mask = np.uint64(len(table) - 1)
    for i in range(len(keys)):
        bucket_index = _hash_key(keys, i) >> np.uint64(shift)
        while table[bucket_index] and _are_keys_different(
            keys, i, distinct, table[bucket_index] - 1
        ):
            bucket_index = (bucket_index + np.uint64(1)) & mask
        if not table[bucket_index]:
            if count == len(distinct):
                return i, count
            for word in range(keys.shape[1]):
                distinct[count, word] = keys[i, word]
            count += 1
            table[bucket_index] = count
        codes[i] = table[bucket_index] - 1
    return len(keys), count


@kernel
def group_rows(values: Array, low: int, n_groups: int) -> tuple[Array, Array]:
    """``rows[starts[g]:starts[g + 1]]`` are, in order, the rows whose value is ``low + g``."""
    starts = np.zeros(n_groups + 2, np.intp)
    for i in range(len(values)):
        if values[i] >= low:
            starts[np.uintp(values[i] - low + 2)] += 1
    for group in range(n_groups):
        starts[group + 2] += starts[group + 1]
    rows = np.empty(starts[n_groups + 1], np.intp)
    for i in range(len(values)):
        if values[i] >= low:
            cursor = np.uintp(values[i] - low + 1)
            rows[np.uintp(starts[cursor])] = i
            starts[cursor] += 1
    return rows, starts[: n_groups + 1]
