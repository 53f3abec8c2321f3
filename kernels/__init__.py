"""Numba kernels: arrays in, arrays out.

The names here can be called from a caller's own ``@njit`` code, even inside its ``prange``.
The submodules are private.
"""

import lazy_loader

from ._compiler.interrupts import defer_sigint

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = defer_sigint()(__getattr__)
