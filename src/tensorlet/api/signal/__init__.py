"""Signal processing."""

from tensorlet.api.signal.fourier import *
from tensorlet.api.signal.framing import *
from tensorlet.api.signal.spectra import *
from tensorlet.api.signal.windows import *
from tensorlet.core import exports

__all__ = exports.gathered(globals())
