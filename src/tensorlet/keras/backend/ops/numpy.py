"""NumPy's functions. Keras writes those that are not here in terms of these."""

from tensorlet.keras.backend.ops.creation import *  # noqa: F403
from tensorlet.keras.backend.ops.elementwise import *  # noqa: F403
from tensorlet.keras.backend.ops.indexing import *  # noqa: F403
from tensorlet.keras.backend.ops.products import *  # noqa: F403
from tensorlet.keras.backend.ops.reductions import *  # noqa: F403
from tensorlet.keras.backend.ops.shaping import *  # noqa: F403
from tensorlet.keras.backend.ops.vectorization import vectorize  # noqa: F401
