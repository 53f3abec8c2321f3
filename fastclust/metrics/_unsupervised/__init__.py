"""Scores of a labeling and its samples, other than the silhouette."""
