"""`tf.autodiff.ForwardAccumulator`."""

from typing import Any, Self

from tensorlet.compat.namespaces import tf
from tensorlet.core import nest


class ForwardAccumulator:
    """Products of a Jacobian and a vector. The backward pass is linear in its input, so its gradient gives them."""

    def __init__(self, primals: Any, tangents: Any) -> None:
        self._primals = nest.flatten(primals)
        pairs = zip(nest.flatten(tangents), self._primals, strict=True)
        self._tangents = [tf.convert_to_tensor(tangent, primal.dtype) for tangent, primal in pairs]
        self._tape = tf.GradientTape(persistent=True, watch_accessed_variables=False)

    def __enter__(self) -> Self:
        self._tape.__enter__().watch(self._primals)
        return self

    def __exit__(self, *exception: object) -> None:
        self._tape.__exit__(*exception)

    def jvp(self, primals: Any, unconnected_gradients: Any = "none") -> Any:
        return nest.map_structure(lambda result: self._product(result, unconnected_gradients), primals)

    def _product(self, result: Any, unconnected: Any) -> Any:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(seed := tf.zeros_like(result))
            pairs = zip(self._tape.gradient(result, self._primals, seed), self._tangents, strict=True)
            terms = [tf.reduce_sum(tf.convert_to_tensor(back) * tangent) for back, tangent in pairs if back is not None]
        return tape.gradient(terms or tf.zeros([]), seed, unconnected_gradients=unconnected)
