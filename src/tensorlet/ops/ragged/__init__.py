"""Ops on ragged tensors, which travel as flat values and one vector of row splits per ragged axis."""
