"""The functions of neural networks."""

from tensorlet.keras.backend.ops.activations import *  # noqa: F403
from tensorlet.keras.backend.ops.attention import dot_product_attention  # noqa: F401
from tensorlet.keras.backend.ops.losses import *  # noqa: F403
from tensorlet.keras.backend.ops.normalization import *  # noqa: F403
from tensorlet.keras.backend.ops.windows import *  # noqa: F403
