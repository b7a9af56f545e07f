"""An optimiser's state in an old file: its count of steps, and its slots, such as Adam's moments of each weight."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras.src.saving.saving_lib import safe_get_h5_dataset, safe_get_h5_group

from tensorlet.core.dtypes import Array
from tensorlet.keras.legacy import hdf5

_STEPS_TO_UNDERFLOW = 100_000
_MISFIT = "it does not fit the model's trainable weights"


def load_from_hdf5(file: Any, model: Any, version: tuple[int, ...]) -> None:
    if "optimizer_weights" not in file:
        return
    group = safe_get_h5_group(file, "optimizer_weights")
    names = hdf5.listed(group, "weight_names")
    arrays = [np.asarray(safe_get_h5_dataset(group, name)) for name in names]
    # Before Keras 2.11 the count had other names, and each kind of slot was listed for all weights before the next.
    is_recent = any(re.search(r"(^|/)iteration(_\d+)?(:0)?$", name) for name in names[:1])
    by_kind = not (is_recent or isinstance(model.optimizer, keras.optimizers.Ftrl))
    if hdf5.is_from_theano(file):
        _give_up("it was written with Theano")
    elif version < (3,):
        _restore(model, arrays, by_kind)
    elif len(arrays) > len(model.optimizer.variables) or np.any(arrays[:1]):
        model.optimizer.build(model.trainable_weights)
        if _fit(arrays, model.optimizer.variables):
            model.optimizer.set_weights(arrays)
        else:
            _give_up(_MISFIT)


def load_from_archive(file: Any, model: Any) -> None:
    """From the open HDF5 file of a .keras archive."""
    if "optimizer/vars" in file:
        group = safe_get_h5_group(safe_get_h5_group(file, "optimizer"), "vars")
        _restore(model, [np.asarray(safe_get_h5_dataset(group, str(n))) for n in range(len(group))], by_kind=False)


def _restore(model: Any, arrays: Sequence[Array], by_kind: bool) -> None:
    optimizer, values = model.optimizer, list(arrays)
    has_count = bool(values) and values[0].ndim == 0  # RMSprop and some others had none before Keras 2.3.
    if len(values) <= has_count and not any(values):
        return  # It was never used.
    count = len(optimizer.variables)
    optimizer.build(model.trainable_weights)
    slots = optimizer.variables[count:]
    pairs = [(optimizer.variables[0], values.pop(0))] if has_count else []
    if isinstance(optimizer, keras.optimizers.Nadam):  # Only some releases stored its product of momentums.
        del values[: len(values) % 2]
        steps = np.arange(min(int(arrays[0]), _STEPS_TO_UNDERFLOW)) + 1
        pairs.append((slots.pop(), np.prod(optimizer.beta_1 * (1 - 0.96**steps / 2))))
    if by_kind:
        kinds = list(dict.fromkeys(map(_kind, slots)))
        slots.sort(key=lambda slot: kinds.index(_kind(slot)))
    # Keras 2 also stored slots that these settings never use, such as the momentum of a plain SGD.
    used, spare = values[: len(slots)], values[len(slots) :]
    if not _fit(used, slots) or (slots and any(map(np.any, spare))):
        _give_up(_MISFIT)
        return
    for variable, value in (*pairs, *zip(slots, used, strict=True)):
        variable.assign(value)


def _fit(arrays: Sequence[Array], variables: Sequence[Any]) -> bool:
    return [array.shape for array in arrays] == [tuple(variable.shape) for variable in variables]


def _kind(slot: Any) -> str:
    """A slot is named for its weight, and then for its kind."""
    return str(slot.name).rpartition("_")[2]


def _give_up(reason: str) -> None:
    warnings.warn(f"the model is loaded, but its optimiser starts afresh, without its state: {reason}", stacklevel=2)
