"""The vocabulary that every layer shares: errors, dtypes, shapes, tensors, ops, graphs, functions and `apply`."""
