"""What `tf.saved_model.load` gives for a model from TensorFlow 1."""

import functools
from typing import Any

from tensorlet.core import nest
from tensorlet.graphs import Graph, importing
from tensorlet.model.loading import Model, stored_model


class GraphModel(Model):
    """A model that is only a graph."""

    @functools.cached_property
    def graph(self) -> Graph:
        """Its nodes, to look at and to name in `prune`."""
        importing.fill((graph := Graph()).store, stored_model(self).graph)
        return graph

    def prune(self, feeds: Any, fetches: Any, name: str | None = None) -> Any:  # type: ignore[override]
        """The function gives its results nested as the fetches are, with None for an operation."""
        fed, fetched = ([getattr(leaf, "name", leaf) for leaf in nest.flatten(given)] for given in (feeds, fetches))
        tensors, targets = ([text for text in fetched if (":" in text) is kind] for kind in (True, False))
        signature, keys = super().prune(fed, tensors, targets=targets), [text.partition(":")[0] for text in fed]

        def pruned(*args: Any, **kwargs: Any) -> Any:
            results = signature(*args, **{fed[keys.index(key)] if key in keys else key: x for key, x in kwargs.items()})
            return nest.pack_sequence_as(fetches, map(results.get, fetched))

        return pruned
