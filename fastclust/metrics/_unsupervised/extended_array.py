"""Floating-point arrays with float64's precision and an unbounded exponent."""

import math
import sys
from fractions import Fraction
from typing import Any, Self

import numpy as np

from ..._typing import Array

# Lower than any other exponent, so that a zero never sets the scale of a sum.
_ZERO_EXPONENT = -(1 << 20)


def round_to_float64(value: float | Fraction) -> float:
    """The nearest float64 to a non-negative value, or infinity."""
    return math.inf if value > sys.float_info.max else float(value)


def convert_to_float64(value: float | Fraction, name: str) -> float:
    """A non-negative result as a float. Raises ValueError if it overflows or underflows."""
    result = round_to_float64(value)
    if result != value and result in (0, math.inf):
        numerator, denominator = value.as_integer_ratio()
        magnitude = round(math.log10(numerator) - math.log10(denominator))
        raise ValueError(
            f"{name} is about 1e{magnitude}, outside the range of float64. Check the input "
            "and sample_weight for extreme values, such as fill values, or rescale them."
        )
    return result


class ExtendedArray:
    """``mantissas * 2**exponents``. Operators broadcast as in NumPy."""

    def __init__(self, values: Any, exponents: Any = 0) -> None:
        self.mantissas, shifts = np.frexp(np.asarray(values, np.float64))
        self.exponents = np.where(self.mantissas == 0, _ZERO_EXPONENT, shifts + exponents)

    def _align(self, exponents: Array) -> Array:
        with np.errstate(under="ignore"):
            return np.asarray(np.ldexp(self.mantissas, self.exponents - exponents))

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.mantissas[index], self.exponents[index])

    def __setitem__(self, index: Any, other: Self) -> None:
        self.mantissas[index], self.exponents[index] = other.mantissas, other.exponents

    def __add__(self, other: Self) -> Self:
        exponents = np.maximum(self.exponents, other.exponents)
        return type(self)(self._align(exponents) + other._align(exponents), exponents)

    def __sub__(self, other: Self) -> Self:
        exponents = np.maximum(self.exponents, other.exponents)
        return type(self)(self._align(exponents) - other._align(exponents), exponents)

    def __mul__(self, other: Self) -> Self:
        return type(self)(self.mantissas * other.mantissas, self.exponents + other.exponents)

    def __truediv__(self, other: Self) -> Self:
        return type(self)(self.mantissas / other.mantissas, self.exponents - other.exponents)

    def sqrt(self) -> Self:
        return type(self)(
            np.sqrt(np.ldexp(self.mantissas, self.exponents & 1)), self.exponents >> 1
        )

    def max(self, axis: int) -> Self:
        exponents = self.exponents.max(axis, keepdims=True)
        return type(self)(self._align(exponents).max(axis), exponents.squeeze(axis))

    def sum(self, axis: int = 0) -> Self:
        exponents = self.exponents.max(axis, keepdims=True)
        return type(self)(self._align(exponents).sum(axis), exponents.squeeze(axis))

    def sum_segments(self, starts: Array) -> Self:
        """Sums along axis 0 of the segments that begin at ``starts``."""
        exponents = np.maximum.reduceat(self.exponents, starts)
        lengths = np.diff(starts, append=len(self.exponents))
        aligned = self._align(exponents.repeat(lengths, axis=0))
        return type(self)(np.add.reduceat(aligned, starts), exponents)

    def to_fraction(self) -> Fraction:
        """The value of a 0-d array."""
        if not self.mantissas:
            return Fraction(0)
        return Fraction(float(self.mantissas)) * Fraction(2) ** int(self.exponents)
