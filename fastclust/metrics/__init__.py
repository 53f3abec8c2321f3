"""Distances and clustering scores. Any other name comes from ``sklearn.metrics``."""

from ._namespace import mirror

__getattr__, __dir__, __all__ = mirror("sklearn.metrics", __file__)
