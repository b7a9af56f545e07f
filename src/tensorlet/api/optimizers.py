"""Optimisers with the names, defaults and arithmetic of Keras 3. Their state is variables and their steps are ops."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from tensorlet import fs
from tensorlet.api.arrays import zeros
from tensorlet.autodiff import GradientTape
from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import convert, current_mode, device, raw
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.tensor import Tensor
from tensorlet.formats.checkpoint import read_checkpoint
from tensorlet.functions.polymorphic import function
from tensorlet.graphs import Graph
from tensorlet.model.saving.checkpoints import write_checkpoint
from tensorlet.runtime.variable import Variable

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

_FORMAT_KEY, _FORMAT_VERSION = "format_version", 1

LearningRate = float | Callable[[Tensor], Any]


class Optimizer:
    """The base of all optimisers.

    `learning_rate` is a number, which can be assigned later, or a function of the number of steps taken so far.
    Gradients may be clipped in one way: each to the norm `clipnorm`, all together to `global_clipnorm`, or each element
    to `clipvalue`. `weight_decay` shrinks the variables by that fraction of the learning rate in each step.
    """

    _slot_names: Sequence[str] = ()
    """The variables that it keeps for each one that it trains."""

    def __init__(
        self,
        learning_rate: LearningRate,
        *,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
    ) -> None:
        clips = [bound for bound in (clipnorm, clipvalue, global_clipnorm) if bound is not None]
        if len(clips) > 1 or not all(bound > 0 for bound in clips):
            raise errors.InvalidArgumentError("give at most one of clipnorm, clipvalue and global_clipnorm, above 0")
        self.name = name or type(self).__name__
        self.weight_decay = weight_decay
        self._undecayed: list[Variable] = []
        self._undecayed_names: list[str] = []
        self.clipnorm, self.clipvalue, self.global_clipnorm = clipnorm, clipvalue, global_clipnorm
        self.iterations = Variable(0, trainable=False, name="iterations", dtype=dtypes.int64)
        self._rate: Variable | Callable[[Tensor], Any] = (
            learning_rate
            if callable(learning_rate)
            else Variable(learning_rate, trainable=False, name="learning_rate", dtype=dtypes.float32)
        )
        self._slots: dict[int, tuple[Variable, list[Variable]]] = {}

    @property
    def learning_rate(self) -> Any:
        return self._rate if isinstance(self._rate, Variable) else convert(self._rate(self.iterations.read_value()))

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        if not isinstance(self._rate, Variable):
            raise errors.FailedPreconditionError("the learning rate follows a schedule, so it cannot be assigned")
        self._rate.assign(value)

    @property
    def variables(self) -> list[Variable]:
        """Its own state."""
        return list(self._state().values())

    def build(self, variables: Iterable[Variable]) -> None:
        """Makes the state for these variables. The first step does so too."""
        for variable in variables:
            if not isinstance(variable, Variable) or not variable.dtype.is_floating:
                raise errors.InvalidArgumentError(f"an optimiser trains variables of floats, not {variable!r:.80}")
            if id(variable) not in self._slots:
                self._slots[id(variable)] = variable, [_zeros_beside(variable, name) for name in self._slot_names]

    def exclude_from_weight_decay(self, var_list: Iterable[Variable] = (), var_names: Iterable[str] = ()) -> None:
        """Spares these variables, and those in whose names one of these regular expressions is found."""
        if self._slots:
            raise errors.FailedPreconditionError("call exclude_from_weight_decay before the optimiser is built")
        self._undecayed, self._undecayed_names = list(var_list), list(var_names)

    def _decays(self, variable: Variable) -> bool:
        is_named = any(re.search(pattern, variable.name) for pattern in self._undecayed_names)
        return bool(self.weight_decay) and not is_named and not any(other is variable for other in self._undecayed)

    def minimize(self, loss: Any, var_list: Any, tape: GradientTape | None = None) -> Tensor:
        """Takes one step down a loss, which is a callable or else a tensor that `tape` recorded. Returns the loss."""
        if tape is None and not callable(loss):
            raise errors.InvalidArgumentError("minimize needs a callable loss, or else the tape that recorded it")
        variables, tape = nest.flatten(var_list), tape or GradientTape(watch_accessed_variables=False)
        if callable(loss):
            with tape:
                tape.watch(variables)
                loss = loss()
        self.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return convert(loss)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> Any:
        """Takes one step, and gives the count of steps. A variable whose gradient is None stays as it is.

        In a graph, fetching the count takes the step.
        """
        pairs = list(grads_and_vars)
        self.build(variable for _, variable in pairs)
        variables = [variable for grad, variable in pairs if grad is not None]
        if not variables:
            names = errors.choices(variable.name for _, variable in pairs)
            raise errors.InvalidArgumentError(f"none of the variables has a gradient: {names}")
        grads = [_checked(grad, variable) for grad, variable in pairs if grad is not None]
        if isinstance(current_mode(), Graph):  # Only within a function do reads and writes keep their order.
            return function(lambda: self._step(grads, variables))()
        return self._step(grads, variables)

    def _step(self, grads: list[Any], variables: list[Variable]) -> Variable:
        grads = self._clipped(grads)
        rate, step = convert(self.learning_rate), self.iterations + 1
        for grad, variable in zip(grads, variables, strict=True):
            own_rate = _cast(rate, variable)
            if self._decays(variable):
                variable.assign(variable - variable * self.weight_decay * own_rate)
            self._update(variable, grad, own_rate, step, *self._slots[id(variable)][1])
        counted: Variable = self.iterations.assign(step)
        return counted

    _update: ClassVar[Callable[..., None]]
    """`_update(variable, gradient, learning rate, step number from 1, *slots)`"""

    def _clipped(self, grads: list[Any]) -> list[Any]:
        if self.clipvalue:
            return [raw.ClipByValue(convert(grad), -self.clipvalue, self.clipvalue) for grad in grads]
        bound = self.clipnorm or self.global_clipnorm
        if bound is None:
            return grads
        grads = [convert(grad) for grad in grads]
        squares = [raw.Sum(raw.Reshape(grad * grad, [-1]), 0) for grad in grads]
        if self.global_clipnorm:
            squares = [raw.AddN([_cast(square, squares[0]) for square in squares])] * len(grads)
        scales = [bound / raw.Maximum(raw.Sqrt(square), bound) for square in squares]
        return [grad * _cast(scale, grad) for grad, scale in zip(grads, scales, strict=True)]

    def save(self, prefix: fs.AnyPath) -> None:
        """Writes its state as a checkpoint."""
        values = {key: variable.numpy() for key, variable in self._state().items()}
        write_checkpoint(prefix, {_FORMAT_KEY: np.array(_FORMAT_VERSION), **values})

    def restore(self, prefix: fs.AnyPath) -> None:
        """Reads what `save` wrote. First call `build` with the same variables, in the same order."""
        stored, state = dict(read_checkpoint(prefix)), self._state()
        version = stored.pop(_FORMAT_KEY, None)
        if version is None or version.tolist() != _FORMAT_VERSION:
            raise errors.InvalidArgumentError(
                f"{prefix!r} does not hold an optimiser's state of format version {_FORMAT_VERSION} (found {version})"
            )
        if differing := sorted(stored.keys() ^ state.keys()):
            raise errors.InvalidArgumentError(
                f"the state in {prefix!r} differs from this optimiser's in {errors.choices(differing)}; "
                "use the same kind of optimiser, and call build() with the same variables first"
            )
        for key, variable in state.items():
            if stored[key].dtype != variable.dtype.numpy or not shapes.compatible(variable.shape, stored[key].shape):
                raise errors.InvalidArgumentError(f"{key!r} in {prefix!r} does not fit {variable!r}")
        for key, variable in state.items():
            variable.assign(stored[key])

    def _state(self) -> dict[str, Variable]:
        state = {"iterations": self.iterations}
        if isinstance(self._rate, Variable):
            state["learning_rate"] = self._rate
        for index, (_, slots) in enumerate(self._slots.values()):
            state.update((f"{name}/{index}", slot) for name, slot in zip(self._slot_names, slots, strict=True))
        return state


class SGD(Optimizer):
    """Gradient descent, with momentum if asked. Without it, a sparse gradient changes only its own rows."""

    def __init__(
        self, learning_rate: LearningRate = 0.01, momentum: float = 0.0, nesterov: bool = False, **options: Any
    ) -> None:
        if not 0 <= momentum <= 1:
            raise errors.InvalidArgumentError(f"momentum must be in [0, 1], not {momentum}")
        super().__init__(learning_rate, **options)
        self.momentum, self.nesterov = momentum, nesterov
        self._slot_names = ("momentum",) if momentum else ()

    def _update(
        self, variable: Variable, grad: Any, rate: Tensor, step: Tensor, moving: Variable | None = None
    ) -> None:
        if moving is not None:
            descent = convert(grad) * rate
            velocity = moving * self.momentum - descent
            moving.assign(velocity)
            variable.assign(variable + (velocity * self.momentum - descent if self.nesterov else velocity))
        elif isinstance(grad, IndexedSlices):
            variable.scatter_sub(IndexedSlices(grad.values * rate, grad.indices))
        else:
            variable.assign(variable - grad * rate)


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2014). Rows that a sparse gradient leaves out count as having a gradient of zero."""

    def __init__(
        self,
        learning_rate: LearningRate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        if not (0 <= beta_1 < 1 and 0 <= beta_2 < 1):
            raise errors.InvalidArgumentError(f"beta_1 and beta_2 must be in [0, 1), not {beta_1} and {beta_2}")
        super().__init__(learning_rate, **options)
        self.beta_1, self.beta_2, self.epsilon, self.amsgrad = beta_1, beta_2, epsilon, amsgrad
        self._slot_names = ("momentum", "velocity", "velocity_hat")[: 2 + amsgrad]

    def _update(self, variable: Variable, grad: Any, rate: Tensor, step: Tensor, *slots: Variable) -> None:
        grad, step = convert(grad), _cast(step, variable)
        mean, square = slots[0].read_value(), slots[1].read_value()
        mean += (grad - mean) * (1 - self.beta_1)
        square += (grad * grad - square) * (1 - self.beta_2)
        moments = [mean, square, *(raw.Maximum(peak, square) for peak in slots[2:])]
        for slot, moment in zip(slots, moments, strict=True):
            slot.assign(moment)
        unbiased_rate = rate * raw.Sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        variable.assign(variable - mean * unbiased_rate / (raw.Sqrt(moments[-1]) + self.epsilon))


class AdamW(Adam):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        learning_rate: LearningRate = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, beta_1, beta_2, epsilon, amsgrad, weight_decay=weight_decay, **options)


def _zeros_beside(variable: Variable, name: str) -> Variable:
    def start() -> Any:
        """In a graph, the variable may get its own first value later."""
        return zeros(variable.shape, variable.dtype) if isinstance(current_mode(), Graph) else raw.ZerosLike(variable)

    with device(None), device(variable.device):
        return Variable(start, False, name=f"{variable.name.removesuffix(':0')}/{name}")


def _cast(value: Tensor, like: Tensor | Variable) -> Any:
    return value if value.dtype is like.dtype else raw.Cast(value, DstT=like.dtype)


def _checked(grad: Any, variable: Variable) -> Any:
    is_sparse = isinstance(grad, IndexedSlices)
    grad = grad if is_sparse else convert(grad, variable.dtype)
    if grad.dtype is not variable.dtype or not (is_sparse or shapes.compatible(grad.shape, variable.shape)):
        found = grad.dtype if is_sparse else grad.fact
        raise errors.InvalidArgumentError(f"a gradient of {found} does not fit {variable!r}")
    return grad
