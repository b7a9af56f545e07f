"""Random tensors. With the same seeds they are TensorFlow's."""

from tensorlet.api.random import experimental as experimental
from tensorlet.api.random.candidates import *
from tensorlet.api.random.generator import *
from tensorlet.api.random.seeds import *
from tensorlet.api.random.stateful import *
from tensorlet.api.random.stateless import *
from tensorlet.core import exports

__all__ = [*exports.gathered(globals()), "experimental"]
