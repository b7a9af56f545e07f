"""Calls, branches, loops, and the ops that print or assert."""
