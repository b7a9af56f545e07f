"""The vocabulary that every layer shares: errors, dtypes, shapes, tensors, ops, graphs, functions and `apply`."""

from tensorlet.core import operators  # noqa: F401  (gives tensors their operators)
