"""The silhouette: its public functions, its algorithms and the choice among them."""
