"""Hard clusterers."""
