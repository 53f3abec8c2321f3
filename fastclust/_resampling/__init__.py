"""Drawing resamples, clustering them and comparing the results."""
