"""Ops on sparse tensors, which travel as three tensors: coordinates, values and the dense shape."""
