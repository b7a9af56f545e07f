"""Ops that turn serialized records into tensors."""
