"""Kernels of the silhouette, the scatter traces and the contingency scores."""
