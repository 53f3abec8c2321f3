"""Metric formulas, and dense, sparse and nearest-row distance kernels."""
