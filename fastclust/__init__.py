"""Fast clustering metrics, consensus clustering and rough-fuzzy c-means."""

from ._imports import attach_lazy_names, install_process_hooks

install_process_hooks()

__getattr__, __dir__, __all__ = attach_lazy_names(__name__, __file__)
