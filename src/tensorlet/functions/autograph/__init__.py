"""Python's `if`, `while` and `for` on tensors, as TensorFlow's AutoGraph has them.

`jumps.py` and `rewriting.py` turn each such statement into a call of `statements.py`, which does what Python would
unless a tensor that is being traced decides. `conversion.py` applies that to a function and to all that it calls.
"""

from tensorlet.functions.autograph.conversion import convert, do_not_convert
from tensorlet.functions.autograph.state import needs_values, tracking_losses

__all__ = ["convert", "do_not_convert", "needs_values", "tracking_losses"]
