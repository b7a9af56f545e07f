"""Solvers and factorisations, on batches of matrices."""
