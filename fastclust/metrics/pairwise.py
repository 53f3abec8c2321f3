"""Distances. Any other name comes from ``sklearn.metrics.pairwise``."""

from ._namespace import attach_forwarded_names

__getattr__, __dir__, __all__ = attach_forwarded_names("sklearn.metrics.pairwise", __file__)
