"""Makes a classifier's output readable: its best classes, by name."""

import dataclasses
import json
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.scoring import sources
from tensorlet.scoring.batches import Output
from tensorlet.scoring.results import as_column

_SCORE_NAMES = ("probabilities", "scores")
_CLASS_NAMES = ("all_classes", "classes", "labels")


@dataclasses.dataclass(frozen=True)
class Ranking:
    """How to turn a classifier's scores into its best classes."""

    top_k: int
    labels: Sequence[str] | None = None

    def columns(self, outputs: Mapping[str, Output]) -> dict[str, pa.Array]:
        rows = {name: _vectors(each.rows) for name, each in outputs.items() if isinstance(each.rows, np.ndarray)}
        name, scores = self._scores({name: array for name, array in rows.items() if array.ndim == 2}, list(outputs))
        order = np.argsort(-scores, axis=1, kind="stable")[:, : self.top_k]
        own = [rows[key] for key in _CLASS_NAMES if key in rows and rows[key].shape == scores.shape]
        if self.labels is not None and len(self.labels) != scores.shape[1]:
            raise errors.InvalidArgumentError(
                f"{name!r} has {scores.shape[1]} classes, and --labels names {len(self.labels)}"
            )
        labels = None if self.labels is None else pa.array(self.labels, pa.string())
        found, every = {}, np.arange(len(scores))
        for rank, best in enumerate(order.T, 1):
            found[f"label_{rank}"] = labels.take(best) if labels else as_column(own[0][every, best] if own else best)
            found[f"score_{rank}"] = as_column(scores[every, best])
        return found

    def _scores(self, rows: Mapping[str, Array], outputs: Sequence[str]) -> tuple[str, Array]:
        floats = [name for name, array in rows.items() if array.dtype.kind not in "OSbiu"]
        floats = floats or [name for name, array in rows.items() if array.dtype.kind in "iu" and array.shape[1] > 1]
        chosen = [name for name in _SCORE_NAMES if name in floats][:1] or floats
        if len(chosen) != 1:
            advice = f"--fetch one of {errors.choices(chosen)}"
            if not chosen:
                advice = f"there is none in {errors.choices(outputs)}, so --fetch a tensor that `inspect` lists"
            raise errors.InvalidArgumentError(
                f"--top-k and --labels need one vector of scores for each record; {advice}"
            )
        scores = rows[chosen[0]]
        scores = scores if scores.dtype == np.float64 else scores.astype(np.float32)
        if scores.shape[1] == 1:  # A binary classifier gives the probability of its second class.
            if ((scores < 0) | (scores > 1)).any():
                raise errors.InvalidArgumentError(
                    f"{chosen[0]!r} is one number, and no probability, so it has no classes"
                )
            scores = np.concatenate([1 - scores, scores], axis=1)
        return chosen[0], scores


def _vectors(rows: Array) -> Array:
    """Drops the axes of size 1 from each record's values, down to a vector."""
    return rows.reshape(len(rows), *[size for size in rows.shape[1:] if size != 1] or [1])


def read_labels(path: str, encoding: str | None) -> list[str]:
    """One name to a line; or in a .json file a list, or an object from names to numbers or from numbers to names."""
    with sources.opened(sources.Source(path, "text"), lambda size: None) as stream:
        text = "".join(sources.text_blocks(stream, encoding, path))
    if not sources.is_unicode(text):
        raise errors.InvalidArgumentError(f"{path!r}: {sources.NOT_UTF8}")
    if sources.suffix_of(path) != "json":
        return [line.strip() for line in text.rstrip().split("\n")]
    try:
        listed = json.loads(text)
        if isinstance(listed, dict):
            named = {v if isinstance(v, int) else int(k): k if isinstance(v, int) else v for k, v in listed.items()}
            listed = [named[number] for number in range(len(listed))]
        return [str(label[-1] if isinstance(label, list) else label) for label in listed]  # Keras gives [id, name].
    except (ValueError, TypeError, LookupError):
        raise errors.InvalidArgumentError(f"{path!r} is no list of labels, and does not number them from 0") from None
