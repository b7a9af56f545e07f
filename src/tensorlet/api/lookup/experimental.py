"""`tl.lookup.experimental`: the tables that can change."""

from tensorlet.api.lookup.tables import DenseHashTable, MutableHashTable

__all__ = ["DenseHashTable", "MutableHashTable"]
