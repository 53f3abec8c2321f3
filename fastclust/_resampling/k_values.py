"""Validation of the values of K."""

from itertools import islice
from numbers import Integral
from typing import Any

DEFAULT_MAX_K = 10
_MAX_LISTED_KS = 1000  # In excess of n_samples. A longer list has a K above n_samples.


def resolve_ks(n_clusters: Any, min_size: int, n_samples: int) -> tuple[int, ...]:
    """The values of K, ascending, for resamples of at least ``min_size`` rows."""
    if n_clusters is None:
        ks = list(range(2, max(2, min(DEFAULT_MAX_K, min_size - 1)) + 1))
    elif isinstance(n_clusters, Integral):
        ks = [int(n_clusters)]
    elif isinstance(n_clusters, range) and n_clusters[n_samples:]:
        ks = [n_clusters[0], n_clusters[-1]]  # Too many to be valid, or to be listed.
    else:
        ks = list(islice(n_clusters, _MAX_LISTED_KS + n_samples))
    if not ks or not all(isinstance(k, Integral) and int(k) >= 1 for k in ks):
        raise ValueError(f"n_clusters must be one or more positive ints. Got {n_clusters!r}.")
    if max(ks) > min_size == n_samples:
        raise ValueError(f"Cannot find {max(ks)} clusters in n_samples={n_samples} rows.")
    if max(ks) > min_size:
        raise ValueError(
            f"Cannot find {max(ks)} clusters in a subsample of {min_size} rows "
            f"(n_samples={n_samples}). Decrease n_clusters or increase subsample."
        )
    return tuple(sorted(set(map(int, ks))))
