"""Resumable k-means, k-medoids and linkage kernels."""
