"""Signal processing."""

from tensorlet.api.signal.fourier import *  # noqa: F403
from tensorlet.api.signal.framing import *  # noqa: F403
from tensorlet.api.signal.spectra import *  # noqa: F403
from tensorlet.api.signal.windows import *  # noqa: F403
from tensorlet.core import exports

__all__ = exports.gathered(globals())
