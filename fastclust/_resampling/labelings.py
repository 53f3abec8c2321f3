"""Reading the labels of resamples that the caller clustered."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from .._validation.containers import is_missing_value
from .._validation.labels import encode_labels
from ..cluster._labels import get_label_dtype
from ..kernels.consensus.label_bits import NOISE, UNSAMPLED


def _check_no_missing(table: np.ma.MaskedArray[Any, Any], drawn: Array) -> None:
    is_missing = np.ma.getmask(table)
    if table.dtype == object:
        is_missing = is_missing | np.vectorize(is_missing_value, [bool])(table.data)
    elif table.dtype.kind in "fcmM":
        is_missing = is_missing | np.isnan(table.data)
    if is_missing.any() and (is_missing := is_missing & drawn).any():
        resample, sample = np.unravel_index(is_missing.argmax(), table.shape)
        raise ValueError(
            f"labelings contains NaN or another missing label: {table[resample, sample]!r} at "
            f"[{resample}, {sample}]. Mark the samples left out with `drawn`."
        )


def _encode_labelings(table: Array, drawn: Array, noise_label: Any) -> Array:
    if (
        noise_label == NOISE
        and table.dtype.kind == "i"
        and table.min() >= NOISE
        and (max_label := int(table.max())) < 1 << 12
    ):
        return np.where(drawn, table, UNSAMPLED).astype(get_label_dtype(max_label + 1))
    codes = np.full(table.shape, UNSAMPLED, np.int32)
    for resample, labels, is_sampled in zip(codes, table, drawn, strict=True):
        resample[is_sampled] = NOISE
        if len(clustered := np.flatnonzero(is_sampled)[labels[is_sampled] != noise_label]):
            resample[clustered] = encode_labels(labels[clustered], "labelings").codes
    return codes.astype(get_label_dtype(int(codes.max()) + 1))


def read_labelings(
    labelings: ArrayLike, drawn: ArrayLike | None, noise_label: Any = NOISE
) -> Array:
    """Integer labels of shape (n_labelings, n_samples), including NOISE and UNSAMPLED."""
    table = np.ma.asarray(labelings)
    if table.dtype.kind in "US" and not isinstance(labelings, np.ndarray):
        table = np.ma.asarray(labelings, object)  # Otherwise -1 would become a string.
    if table.ndim != 2 or not table.size:
        raise ValueError(f"labelings must have shape (n_labelings, n_samples). Got {table.shape}.")
    mask = np.ones(table.shape, bool) if drawn is None else np.asarray(drawn)
    if mask.shape != table.shape or not (mask.dtype == bool or np.isin(mask, (0, 1)).all()):
        raise ValueError(f"drawn must be a boolean mask of shape {table.shape}, like labelings.")
    mask = mask.astype(bool, copy=False)
    _check_no_missing(table, mask)
    return _encode_labelings(np.asarray(table), mask, noise_label)
