"""TensorFlow's runtime without TensorFlow. The stub beside this file lists the names, which load on first use."""

from tensorlet import distributed, model  # noqa: F401  (They give ops somewhere to run.)
from tensorlet.core import exports as _exports

__version__ = "0.1.0"

__getattr__, __dir__ = _exports.from_stub(globals())
