"""Kernels of fuzzy, rough and rough-fuzzy c-means."""
