"""The register tile: its arithmetic, loads and stores, vector math and panels."""
