"""`tl.signal`: Fourier transforms, frames, windows and the mel scale."""

from tensorlet.api.signal import *  # noqa: F403
from tensorlet.api.signal import __all__ as __all__
