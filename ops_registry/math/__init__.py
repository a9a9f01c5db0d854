"""Elementwise arithmetic, special functions, reductions, scans and sorting."""
