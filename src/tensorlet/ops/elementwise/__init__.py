"""Ops whose result at each place depends only on their inputs at that place."""
