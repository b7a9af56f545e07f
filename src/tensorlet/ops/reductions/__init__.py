"""Ops that reduce, scan, group and search."""
