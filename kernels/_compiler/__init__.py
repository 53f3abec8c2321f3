"""Compilation: decorators, the disk cache and the parallel loop. With `simd`, the only
user of Numba's private API.
"""
