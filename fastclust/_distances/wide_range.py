"""Distances among float64 rows whose magnitudes no common scale suits.

The ordinary kernel runs on the unscaled rows. Each result that may have overflowed,
underflowed or cancelled is then recomputed from the pair's difference, at its own scale.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._typing import Array
from .._validation.arrays import is_sparse
from .base import BlockFunction, Index, PairwiseDistances

MIN_RELIABLE, MAX_RELIABLE = 2.0**-450, 2.0**450
# Scores see no distance above this, so that their weighted sums stay finite.
SATURATION = 2.0**900
_RESCALE_EXPONENT = 1400
_BLOCK_VALUES = 1 << 15


class DifferenceNorm(NamedTuple):
    """The ``p``-norm of ``x - y``, squared if ``degree`` is 2. NaN marks a missing feature.

    ``factor`` first multiplies the difference: by feature if 1-D, as a matrix if 2-D.
    """

    p: float = 2.0
    degree: int = 1
    factor: Array | None = None

    def compute_pairs(self, X: Any, Y: Any) -> tuple[Array, Array]:
        """The distance from each ``X[i]`` to ``Y[i]``, as a mantissa and a binary exponent."""
        differences = _subtract_rows(X, Y)
        overflowed = np.isinf(differences).any(axis=1)
        if overflowed.any():
            halves = _subtract_rows(X[overflowed] * 0.5, Y[overflowed] * 0.5)
            differences[overflowed] = 0
            differences[overflowed, : halves.shape[1]] = halves
        missing = np.isnan(differences)
        differences[missing] = 0
        exponents = overflowed.astype(np.intc)
        if self.factor is not None:
            # The product must stay finite, but keep small differences that have large factors.
            shifts = _find_row_exponents(differences) + np.frexp(abs(self.factor).max())[1] - 960
            shifts = np.maximum(shifts, _find_row_exponents(differences) - 1000)
            differences = np.ldexp(differences, -shifts[:, None])
            subscripts = "ij,j->ij" if self.factor.ndim == 1 else "ij,jk->ik"
            differences = np.einsum(subscripts, differences, self.factor)
            exponents += shifts
        shifts = _find_row_exponents(differences)
        differences = np.ldexp(abs(differences), -shifts[:, None])
        if self.p == 2:
            squares = np.einsum("ij,ij->i", differences, differences)
            squares *= missing.shape[1] / (~missing).sum(axis=1)
            mantissas = squares if self.degree == 2 else np.sqrt(squares)
        elif self.p == 1:
            mantissas = differences.sum(axis=1)
        else:
            largest = differences.max(axis=1)
            ratios = differences / np.maximum(largest, 0.5)[:, None]
            mantissas = largest * (ratios**self.p).sum(axis=1) ** (1 / self.p)
        return mantissas, (exponents + shifts) * self.degree


def _find_row_exponents(rows: Array) -> Array:
    return np.asarray(np.frexp(abs(rows).max(axis=1))[1])


def _subtract_rows(X: Any, Y: Any) -> Array:
    """``X - Y``; for CSR, each row's stored differences, padded with zeros."""
    differences = X - Y
    if not is_sparse(differences):
        return np.asarray(differences)
    counts = np.diff(differences.indptr)
    padded = np.zeros((len(counts), max(counts.max(), 1)))
    padded[np.arange(padded.shape[1]) < counts[:, None]] = differences.data
    return padded


@dataclass(frozen=True, eq=False, repr=False)
class WideRangeDistances(PairwiseDistances):
    """``kernel_distances`` gives ``norm`` of the rows of X and Y, where that is in range."""

    kernel_distances: PairwiseDistances
    X: Any
    Y: Any
    norm: DifferenceNorm
    lower_limits: Array  # For each row of X: the distances under this are recomputed.
    max_row_length: int
    saturation: float = SATURATION

    @classmethod
    def wrap(
        cls,
        kernel_distances: PairwiseDistances,
        arrays: list[Any],
        norm: DifferenceNorm,
        cancellation_limits: Array | float = 0.0,
    ) -> Self:
        """Distances under a row's entry of ``cancellation_limits`` are recomputed too."""
        X, Y = arrays[0], arrays[-1]
        limits = np.maximum(cancellation_limits, np.full(X.shape[0], MIN_RELIABLE))
        max_row_length = max(
            int(np.diff(array.indptr).max()) + 1 if is_sparse(array) else array.shape[1]
            for array in arrays
        )
        dtype = kernel_distances.dtype
        return cls(kernel_distances, X, Y, norm, limits, max_row_length, dtype=dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self.kernel_distances.shape

    @property
    def pair_cost(self) -> float:
        # The worst case, in which every pair is recomputed, must also stop on Ctrl-C.
        return 4 * self.kernel_distances.pair_cost + 2 * self.max_row_length

    def rescale(self, exponent: int, saturation: float = SATURATION) -> Self:
        """A copy whose computed distances are the true ones over ``2**exponent``."""
        return replace(self, exponent=exponent, saturation=saturation)

    def remove_saturation(self, exponent: int) -> Self:
        return self.rescale(exponent, np.inf)

    def find_rescalings(self, results: Array) -> list[tuple[Self, Array]]:
        """Copies in which to recompute the ``results`` that are out of range, and their indices."""
        groups = (-1, results < 2.0**-800), (1, results > 2.0**600)
        return [
            (self.rescale(sign * _RESCALE_EXPONENT), np.flatnonzero(mask))
            for sign, mask in groups
            if mask.any()
        ]

    def make_block_function(self, columns: Index) -> BlockFunction:
        compute_block, Y = self.kernel_distances.make_block_function(columns), self.Y[columns]
        step = max(_BLOCK_VALUES // self.max_row_length, 1)

        @np.errstate(all="ignore")
        def compute_corrected_block(rows: Index) -> Array:
            block, X = compute_block(rows), self.X[rows]
            is_reliable = (block >= self.lower_limits[rows, None]) & (block <= MAX_RELIABLE)
            row_indices, column_indices = np.nonzero(~is_reliable)
            if self.exponent:
                np.ldexp(block, -self.exponent, out=block)
            for start in range(0, len(row_indices), step):
                i, j = row_indices[start : start + step], column_indices[start : start + step]
                mantissas, exponents = self.norm.compute_pairs(X[i], Y[j])
                block[i, j] = np.ldexp(mantissas, exponents - self.exponent)
            return np.minimum(block, self.saturation, out=block)

        return compute_corrected_block
