"""The script of each character, by ICU's numbers. Python's Unicode tables lack them."""

import functools
from importlib import resources
from typing import Any

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import same_shape


@functools.cache
def _scripts() -> Array:
    """The script of every code point, then -1 for the numbers that are none."""
    runs = np.array(resources.files(__package__).joinpath("scripts.txt").read_text().split(), np.int32).reshape(-1, 2)
    return np.append(runs[:, 1].repeat(runs[:, 0]), -1).astype(np.int16)


@op("UnicodeScript(input: int32) -> (output: int32)", shape=same_shape)
def unicode_script(points: Array) -> Any:
    return _scripts().take(points.astype(np.uint32), mode="clip").astype(np.int32)
