"""The silhouette's sums on a GPU: the CPU's algorithms, with CUDA kernels for the passes over X."""
