"""`tl.GradientTape`."""

import contextlib
import enum
import math
from collections.abc import Iterator, Sequence
from typing import Any

from tensorlet.autodiff.record import Record
from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import convert, raw, state
from tensorlet.core.composites import Composite
from tensorlet.core.gradients import Grad, ListItem, dense, is_differentiable, value_of
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.variable import Variable, unwrap


class UnconnectedGradients(enum.Enum):
    """What a source gets when no target depends on it."""

    NONE = "none"
    ZERO = "zero"


class _RecordingError(errors.FailedPreconditionError, ValueError):
    pass


class _TapeRecord(Record):
    def __init__(self, watch_accessed_variables: bool) -> None:
        super().__init__()
        self.variables: dict[int, Variable] = {}
        self._watches_all = watch_accessed_variables

    def watch_variable(self, variable: Variable, *, on_request: bool = False) -> None:
        if on_request or self._watches_all:
            self.variables[id(variable)] = variable
            self.watch([variable.handle])


class GradientTape:
    """Records the ops that run inside its `with` block, in this thread, and then gives their gradients.

    Trainable variables are watched as they are used, unless `watch_accessed_variables` is off; tensors need `watch`.
    A tape answers once unless it is `persistent`. For higher orders, nest tapes.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._watch_accessed_variables = watch_accessed_variables
        self._record = _TapeRecord(watch_accessed_variables)
        self._is_spent = False

    def __enter__(self) -> "GradientTape":
        if self._is_recording:
            raise _RecordingError("this tape is already recording")
        if self._is_spent:
            self.reset()
        state.recorders = (*state.recorders, self._record)
        return self

    def __exit__(self, *exception: object) -> None:
        state.recorders = tuple(recorder for recorder in state.recorders if recorder is not self._record)

    @property
    def _is_recording(self) -> bool:
        return self._record in state.recorders

    def watch(self, tensor: Any) -> None:
        """Watches a tensor, a variable, or a structure of them."""
        for leaf in map(unwrap, nest.flatten(tensor)):
            if isinstance(leaf, Variable):
                self._record.watch_variable(leaf, on_request=True)
            else:
                self._record.watch([_tracked_tensor(_values_of(leaf), "watch")])

    def watched_variables(self) -> tuple[Variable, ...]:
        return tuple(self._record.variables.values())

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Hides the ops inside from this tape."""
        if not self._is_recording:
            raise errors.BadStateError("this tape is not recording")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forgets all that was recorded and watched."""
        old, self._record = self._record, _TapeRecord(self._watch_accessed_variables)
        state.recorders = tuple(self._record if recorder is old else recorder for recorder in state.recorders)
        self._is_spent = False

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the summed targets for each source, nested as the sources are.

        Each is a Tensor, IndexedSlices for rows that were gathered, or None. `output_gradients` weights the targets.
        """
        wants_zeros = means_zeros(unconnected_gradients)
        if target is None:
            raise errors.BadTypeError("the target of a gradient is None")
        targets = [_tracked_tensor(_values_of(leaf), "differentiate") for leaf in nest.flatten(target)]
        flat = [_tracked_tensor(_values_of(leaf), "differentiate with respect to") for leaf in nest.flatten(sources)]
        seeds = seeds_for(targets, nest.map_structure(_values_of, output_gradients))
        grads = self._answer().gradients(seeds, flat, with_zeros=True)
        results = [finished(*pair, wants_zeros) for pair in zip(grads, flat, strict=True)]
        return nest.pack_sequence_as(sources, map(_laid_out_as, nest.flatten(sources), results))

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """For each source, the gradient of each element of the target. It takes one backward pass for each of those."""
        wants_zeros = means_zeros(unconnected_gradients)
        y = _tracked_tensor(target, "differentiate")
        flat = [_tracked_tensor(leaf, "differentiate with respect to") for leaf in nest.flatten(sources)]
        sizes = shapes.known(target.shape)
        if sizes is None or 0 in sizes:
            raise errors.BadValueError(f"a Jacobian needs a target of a known shape with elements, not {target!r}")
        record, count = self._answer(), math.prod(sizes)
        shape, one, zero = convert(sizes, dtypes.int32), convert(1, target.dtype), convert(0, target.dtype)
        seeds = (raw.Reshape(raw.OneHot(i, count, one, zero), shape) for i in range(count))
        rows = [record.gradients([(y, seed)], flat, with_zeros=True) for seed in seeds]

        def joined(grads: Sequence[Grad], source: Tensor) -> Any:
            if grads[0] is None and not wants_zeros:
                return None
            stacked = raw.Pack([dense(grad, source) for grad in grads])
            return raw.Reshape(stacked, raw.ConcatV2([shape, raw.Shape(stacked)[1:]], 0))

        return nest.pack_sequence_as(sources, list(map(joined, zip(*rows, strict=True), flat)))

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobian of each row of the target for the same row of the source. Rows must not depend on others."""
        wants_zeros = means_zeros(unconnected_gradients)
        y, x = _tracked_tensor(target, "differentiate"), _tracked_tensor(source, "differentiate with respect to")
        sizes = shapes.known(target.shape[1:]) if target.ndim else None
        if not sizes or 0 in sizes or (source.ndim or 2) < 2:
            raise errors.BadValueError("a batch's Jacobian needs a target and a source whose rows have known shapes")
        record, count = self._answer(), math.prod(sizes)
        one, zero = convert(1, target.dtype), convert(0, target.dtype)
        seeds = (raw.Reshape(raw.OneHot(i, count, one, zero), sizes) * raw.OnesLike(target) for i in range(count))
        grads = [record.gradients([(y, seed)], [x], with_zeros=True)[0] for seed in seeds]
        if grads[0] is None and not wants_zeros:
            return None
        stacked = raw.Pack([dense(grad, x) for grad in grads], axis=1)
        return raw.Reshape(stacked, raw.ConcatV2([raw.Shape(target), raw.Shape(stacked)[2:]], 0))

    def _answer(self) -> Record:
        """The record, which a tape that is not persistent gives up."""
        if self._is_spent:
            raise errors.BadStateError("this tape has answered once; for more, make it with persistent=True")
        record = self._record
        if not self._persistent:
            self.__exit__()
            self._record, self._is_spent = _TapeRecord(self._watch_accessed_variables), True
            self._record.variables = record.variables
        return record


def _values_of(value: Any) -> Any:
    """The part of a sparse or ragged tensor that has gradients."""
    return _values_of(value.values) if isinstance(value, Composite) else value


def _laid_out_as(source: Any, grad: Any) -> Any:
    if grad is None or not isinstance(source, Composite):
        return grad
    inner = source.values
    return source.with_values(_laid_out_as(inner, grad) if isinstance(inner, Composite) else dense(grad, inner))


def _tracked_tensor(value: Any, verb: str) -> Tensor:
    if isinstance(variable := unwrap(value), Variable):
        return variable.handle
    if not isinstance(value, Tensor):
        raise errors.BadValueError(f"a tape can only {verb} tensors and variables, not {value!r:.80}")
    return value


def means_zeros(unconnected_gradients: UnconnectedGradients | str) -> bool:
    try:
        return UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    except ValueError:
        raise errors.BadValueError(
            f"unconnected_gradients must be 'none' or 'zero', not {unconnected_gradients!r}"
        ) from None


def seeds_for(targets: list[Tensor], given: Any) -> list[tuple[Tensor, Grad]]:
    """Pairs each target with the gradient that the walk starts from: ones, unless one is given."""
    weights = (
        [None] * len(targets) if given is None else [given] if _is_one_value(given, targets) else nest.flatten(given)
    )
    if len(weights) != len(targets):
        raise errors.BadValueError(f"there are {len(targets)} targets, but {len(weights)} output gradients")
    return [(y, _seed(value_of(y), weight)) for y, weight in zip(targets, weights, strict=True) if is_differentiable(y)]


def _is_one_value(given: Any, targets: list[Tensor]) -> bool:
    """Whether it is a list of numbers that spells out the gradient of the only target."""
    return len(targets) == 1 and bool(targets[0].ndim) and all(type(x) in (int, float) for x in nest.flatten(given))


def _seed(target: Tensor, weight: Any) -> Any:
    if weight is None:
        return raw.OnesLike(target)
    seed = convert(weight, target.dtype)
    if seed.shape == () and target.shape != () and seed.dtype is target.dtype:
        return seed * raw.OnesLike(target)
    if seed.dtype is not target.dtype or not shapes.compatible(seed.shape, target.shape):
        raise errors.BadValueError(f"an output gradient of {seed.fact} does not fit its target of {target.fact}")
    return seed


def finished(grad: Grad, source: Tensor, wants_zeros: bool) -> Grad:
    """The gradient as the user gets it."""
    return dense(grad, source) if isinstance(grad, ListItem) or (grad is None and wants_zeros) else grad
