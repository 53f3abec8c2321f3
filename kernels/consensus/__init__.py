"""Kernels that cluster resamples and count co-occurrences."""
