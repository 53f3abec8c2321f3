"""Clustering scores. Any other name comes from ``sklearn.metrics.cluster``."""

from ._namespace import attach_forwarded_names

__getattr__, __dir__, __all__ = attach_forwarded_names("sklearn.metrics.cluster", __file__)
