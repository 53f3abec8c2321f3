"""Where and how work runs: threads, `prange`, chunks, progress and resource limits."""
