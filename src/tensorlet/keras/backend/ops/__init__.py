"""`keras.ops`. Keras looks for `core`, `image`, `linalg`, `math`, `nn` and `numpy`, and for core's names."""

from tensorlet.keras.backend.ops import core, image, linalg, math, nn, numpy  # noqa: F401
from tensorlet.keras.backend.ops.core import *  # noqa: F403
