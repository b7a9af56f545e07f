"""TensorFlow 1's assertions, which take the tensors to show before the message."""

from collections.abc import Callable
from typing import Any

from tensorlet.compat.tf1.adapting import adapted


def _assertion(name: str, operands: str, summarize: str = "summarize") -> Callable[..., Any]:
    """`data` chooses what a failure shows. Ours shows the operands."""
    return adapted(f"debugging.assert_{name}", f"{operands} data> {summarize} message name")


assert_equal, assert_none_equal = _assertion("equal", "x y"), _assertion("none_equal", "x y")
assert_less, assert_less_equal = _assertion("less", "x y"), _assertion("less_equal", "x y")
assert_greater, assert_greater_equal = _assertion("greater", "x y"), _assertion("greater_equal", "x y")
assert_positive, assert_non_positive = _assertion("positive", "x"), _assertion("non_positive", "x")
assert_negative, assert_non_negative = _assertion("negative", "x"), _assertion("non_negative", "x")
assert_near = _assertion("near", "x y rtol atol")
assert_rank = _assertion("rank", "x rank", "summarize>")
assert_rank_at_least = _assertion("rank_at_least", "x rank", "summarize>")
assert_rank_in = _assertion("rank_in", "x ranks", "summarize>")
assert_shapes = _assertion("shapes", "shapes")
assert_integer = adapted("debugging.assert_integer", "x message name")
assert_scalar = adapted("debugging.assert_scalar", "tensor name message")
assert_type = adapted("debugging.assert_type", "tensor tf_type message name")
verify_tensor_all_finite = adapted("debugging.assert_all_finite", "t>x msg>message name x message")
