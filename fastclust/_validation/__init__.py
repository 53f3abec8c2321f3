"""The one entry for users' arrays, labels and parameters."""
