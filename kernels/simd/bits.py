"""Bit operations on the masks that `tile.lane_bits` returns."""

from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros
