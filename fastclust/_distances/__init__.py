"""Pairwise distances: the metric table, preprocessing, block producers and reductions."""

from .base import PairwiseDistances
from .dense import DenseDistances
from .factory import create_pairwise_distances
from .metric_specs import check_metric_name, get_metric_spec, resolve_metric_name

__all__ = [
    "DenseDistances",
    "PairwiseDistances",
    "check_metric_name",
    "create_pairwise_distances",
    "get_metric_spec",
    "resolve_metric_name",
]
