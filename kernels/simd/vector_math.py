"""Logarithms and powers of tiles, since Numba's are scalar.

``log2`` and ``exp2`` are accurate to a few units in the last place of the tile's dtype;
``power`` loses a further unit or so for each power of two between its result and 1.
"""

import math

from .._compiler.decorators import inline
from .tile import Tile, itemsize, maximum, minimum, reinterpret, where, zeros_like

# Chebyshev interpolants, highest term first, for float32 and float64:
# of log2((1+s)/(1-s))/s in s*s for |s| <= 3 - sqrt(8), and of (2**f - 1)/f for |f| <= 1/2.
_LOG2_SINGLE = (0.5957596069003719, 0.9615889466940781, 2.8853904219618327)
_LOG2_DOUBLE = (
    0.24291608539875345,
    0.2614442493522915,
    0.32061638813224547,
    0.4121984020482752,
    0.5770780172463286,
    0.9617966939243345,
    2.885390081777927,
)
_EXP2_SINGLE = (
    0.0001545316294512069,
    0.0013390863364671234,
    0.009618082557277852,
    0.05550357114219078,
    0.24022650760568126,
    0.6931471880262288,
)
_EXP2_DOUBLE = (
    4.4549605981865186e-10,
    7.072585949269223e-09,
    1.0178062445845774e-07,
    1.321544258792169e-06,
    1.525273382983612e-05,
    0.0001540353044173605,
    0.0013333558146416936,
    0.009618129107606888,
    0.0555041086648216,
    0.24022650695910097,
    0.6931471805599453,
)


@inline
def _get_float_format(x: Tile) -> tuple[int, int]:
    """The mantissa's bits and the exponent's bias."""
    return (23, 127) if itemsize(x) == 4 else (52, 1023)


@inline
def _evaluate_polynomial(terms: tuple[float, ...], x: Tile) -> Tile:
    """Horner's rule in x*x, which halves the chain of dependent steps."""
    odd, square = len(terms) % 2, x * x
    total = zeros_like(x) + terms[0] if odd else x * terms[0] + terms[1]
    for k in range(2 - odd, len(terms), 2):
        total = total * square + (x * terms[k] + terms[k + 1])
    return total


@inline
def _get_rounding_constant(x: Tile) -> Tile:
    """Added to a small number, it rounds that to an integer held in the sum's low bits.

    This stands in for conversions to and from int64, which only AVX-512 has as vectors.
    """
    return zeros_like(x) + 1.5 * (1 << _get_float_format(x)[0])


@inline
def log2(x: Tile) -> Tile:
    """Base-2 logarithm of x >= 0. Zero and subnormals give about the least exponent."""
    mantissa_bits, bias = _get_float_format(x)
    bits, one, rounding_constant = (
        reinterpret(x),
        reinterpret(zeros_like(x) + 1),
        _get_rounding_constant(x),
    )
    shifted = bits + (one - reinterpret(zeros_like(x) + math.sqrt(0.5)))
    biased = (shifted >> mantissa_bits) & (2 * bias + 1)
    mantissa = reinterpret(bits + one - (biased << mantissa_bits))
    exponent = reinterpret(reinterpret(rounding_constant) + biased) - (rounding_constant + bias)
    s = (mantissa - 1) / (mantissa + 1)
    is_float32 = itemsize(x) == 4
    series = (
        _evaluate_polynomial(_LOG2_SINGLE, s * s)
        if is_float32
        else _evaluate_polynomial(_LOG2_DOUBLE, s * s)
    )
    return exponent + s * series


@inline
def exp2(x: Tile) -> Tile:
    """2**x, flushed to zero below the normal numbers and to infinity in their top half octave."""
    mantissa_bits, bias = _get_float_format(x)
    bounded = minimum(maximum(x, -bias), bias + 1)
    rounding_constant = _get_rounding_constant(x) + bias
    biased = bounded + rounding_constant
    f = bounded - (biased - rounding_constant)
    series = (
        _evaluate_polynomial(_EXP2_SINGLE, f)
        if itemsize(x) == 4
        else _evaluate_polynomial(_EXP2_DOUBLE, f)
    )
    return reinterpret(reinterpret(biased) << mantissa_bits) * (series * f + 1)


@inline
def power(x: Tile, exponent: float) -> Tile:
    """x**exponent for x >= 0 and exponent > 0."""
    return where(x > 0, exp2(log2(x) * exponent), 0)
