"""Ops that build, cut, join and rearrange tensors without doing arithmetic on their elements."""
