"""CUDA kernels. Only `layout` can be imported without numba-cuda-mlir."""
