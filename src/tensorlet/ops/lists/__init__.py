"""Containers of tensors: immutable lists and optionals, and the mutable arrays and stacks of TF1."""
