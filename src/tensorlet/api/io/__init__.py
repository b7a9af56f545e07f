"""Files, and the formats of what is in them."""

from tensorlet.api.image.files import *
from tensorlet.api.io.codecs import *
from tensorlet.api.io.examples import *
from tensorlet.api.io.features import *
from tensorlet.api.io.files import *
from tensorlet.api.io.records import *
from tensorlet.core import exports

__all__ = exports.gathered(globals())
