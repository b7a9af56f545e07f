"""`tf.compat.v1.nn.rnn_cell`, with the names and layouts of TensorFlow 1's variables."""

import contextlib
import contextvars
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf1.variable_scopes import Template, get_variable, variable_scope
from tensorlet.core import errors, nest
from tensorlet.core.apply import Mode, using
from tensorlet.core.shapes import TensorShape


class LSTMStateTuple(NamedTuple):
    c: Any
    h: Any

    @property
    def dtype(self) -> Any:
        return self.c.dtype


def map_sizes(function: Callable[[list[Any]], Any], sizes: Any) -> Any:
    """Calls the function with each shape in a cell's `state_size` or `output_size`."""
    if nest.is_nested(sizes) and not isinstance(sizes, TensorShape):
        return nest.map_children(lambda child, _: map_sizes(function, child), sizes, None)
    return function(TensorShape(sizes).as_list())


_next_seed = contextvars.ContextVar[Callable[[int | None], Any] | None]("next_seed", default=None)


@contextlib.contextmanager
def iteration_seeds(outer: Mode, time: Any) -> Iterator[None]:
    """Makes dropout in a loop's body stateless, with seeds drawn outside it: a graph's gradient runs the loop again."""

    def next_seed(seed: int | None) -> Any:
        with using(outer):
            base = tf.random.uniform([2], maxval=2**30, dtype=tf.int32, seed=seed)
        return base + time

    token = _next_seed.set(next_seed)
    try:
        yield
    finally:
        _next_seed.reset(token)


class RNNCell:
    """One step of a recurrent network. A subclass has `state_size` and `output_size`, and `call` or `__call__`."""

    state_size: Any
    output_size: Any
    _template: Template | None = None
    _name: str | None = None
    _reuse: Any = None

    def __init__(self, trainable: bool = True, name: str | None = None, dtype: Any = None, _reuse: Any = None) -> None:
        if not trainable:
            refuse("a recurrent cell with trainable=False")
        self._name, self._reuse = name, _reuse

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        if self._template is None:
            name = self._name or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
            self._template = Template(scope or (name if self._reuse else None), self.call, name, reuse=self._reuse)
        return self._template(inputs, state)

    def call(self, inputs: Any, state: Any) -> Any:
        raise NotImplementedError

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return map_sizes(lambda shape: tf.zeros([batch_size, *shape], dtype), self.state_size)

    @property
    def variables(self) -> list[Any]:
        return self._template.variables if self._template else []

    weights = trainable_variables = trainable_weights = variables


def _affine(inputs: Sequence[Any], units: int, prefix: str = "", kernel: Any = None, bias: Any = None) -> Any:
    x = tf.concat(inputs, 1)
    if x.shape[1] is None:
        raise errors.BadValueError("a recurrent cell must know the size of the last axis of its input")
    weights = get_variable(f"{prefix}kernel", [x.shape[1], units], x.dtype, kernel)
    biases = get_variable(f"{prefix}bias", [units], x.dtype, bias or v1.zeros_initializer)
    return tf.nn.bias_add(tf.matmul(x, weights), biases)


def _activation(given: Any) -> Any:
    return tf.keras.activations.get(given) if isinstance(given, str) else given or tf.tanh


class BasicRNNCell(RNNCell):
    def __init__(
        self, num_units: int, activation: Any = None, reuse: Any = None, name: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__(name=name, _reuse=reuse)
        self.state_size = self.output_size = num_units
        self._activation = _activation(activation)

    def call(self, inputs: Any, state: Any) -> Any:
        output = self._activation(_affine([inputs, state], self.output_size))
        return output, output


class GRUCell(BasicRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name)
        self._initializers = kernel_initializer, bias_initializer

    def call(self, inputs: Any, state: Any) -> Any:
        units, (kernel, bias) = self.output_size, self._initializers
        gates = tf.sigmoid(_affine([inputs, state], 2 * units, "gates/", kernel, bias or v1.ones_initializer))
        reset, update = tf.split(gates, 2, 1)
        candidate = self._activation(_affine([inputs, reset * state], units, "candidate/", kernel, bias))
        output = update * state + (1 - update) * candidate
        return output, output


class LSTMCell(RNNCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: None = None,
        num_proj_shards: None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        if num_unit_shards or num_proj_shards:
            refuse("partitioned variables")
        super().__init__(name=name, _reuse=reuse)
        self.output_size = num_proj or num_units
        self.state_size = (
            LSTMStateTuple(num_units, self.output_size) if state_is_tuple else num_units + self.output_size
        )
        self._units, self._has_peepholes, self._projects = num_units, use_peepholes, bool(num_proj)
        self._cell_clip, self._proj_clip, self._forget_bias = cell_clip, proj_clip, forget_bias
        self._initializer, self._activation = initializer, _activation(activation)

    def call(self, inputs: Any, state: Any) -> Any:
        units, is_tuple = self._units, isinstance(self.state_size, tuple)
        c, h = state if is_tuple else (state[:, :units], state[:, units:])
        i, j, f, o = tf.split(_affine([inputs, h], 4 * units, kernel=self._initializer), 4, 1)
        if self._has_peepholes:
            peeps = [get_variable(f"w_{gate}_diag", [units], c.dtype, self._initializer) for gate in "fio"]
            f, i = f + peeps[0] * c, i + peeps[1] * c
        c = _clipped(tf.sigmoid(f + self._forget_bias) * c + tf.sigmoid(i) * self._activation(j), self._cell_clip)
        h = tf.sigmoid(o + peeps[2] * c if self._has_peepholes else o) * self._activation(c)
        if self._projects:
            projection = get_variable("projection/kernel", [units, self.output_size], c.dtype, self._initializer)
            h = _clipped(tf.matmul(h, projection), self._proj_clip)
        return h, LSTMStateTuple(c, h) if is_tuple else tf.concat([c, h], 1)


def _clipped(x: Any, limit: float | None) -> Any:
    return x if limit is None else tf.clip_by_value(x, -limit, limit)


class BasicLSTMCell(LSTMCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        options = {"forget_bias": forget_bias, "state_is_tuple": state_is_tuple, "activation": activation}
        super().__init__(num_units, reuse=reuse, name=name, **options)


class MultiRNNCell(RNNCell):
    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        self._cells, self._is_tuple = cells, state_is_tuple
        sizes = tuple(cell.state_size for cell in cells)
        self.state_size, self.output_size = sizes if state_is_tuple else sum(sizes), cells[-1].output_size

    def call(self, inputs: Any, state: Any) -> Any:
        states = list(state if self._is_tuple else tf.split(state, [cell.state_size for cell in self._cells], 1))
        for number, cell in enumerate(self._cells):
            with variable_scope(f"cell_{number}"):
                inputs, states[number] = cell(inputs, states[number])
        return inputs, tuple(states) if self._is_tuple else tf.concat(states, 1)


class ResidualWrapper(RNNCell):
    def __init__(self, cell: Any, residual_fn: Callable[[Any, Any], Any] | None = None) -> None:
        self.wrapped_cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size
        self._residual = residual_fn or (lambda inputs, outputs: nest.map_structure(tf.add, inputs, outputs))

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outputs, state = self.wrapped_cell(inputs, state, scope)
        return self._residual(inputs, outputs), state


class DropoutWrapper(RNNCell):
    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
    ) -> None:
        if variational_recurrent:
            refuse("DropoutWrapper(variational_recurrent=True)")
        self.wrapped_cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size
        self._keep, self._seed = (input_keep_prob, output_keep_prob, state_keep_prob), seed

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outputs, state = self.wrapped_cell(self._dropped(inputs, self._keep[0]), state, scope)
        return self._dropped(outputs, self._keep[1]), self._dropped(state, self._keep[2])

    def _dropped(self, value: Any, keep: Any) -> Any:
        if isinstance(keep, int | float) and keep >= 1:
            return value
        if isinstance(value, LSTMStateTuple):  # An LSTM's memory is kept whole.
            return value._replace(h=self._dropped(value.h, keep))
        if nest.is_nested(value):
            return nest.map_children(self._dropped, value, keep)
        if (next_seed := _next_seed.get()) is None:
            return tf.nn.dropout(value, 1 - keep, seed=self._seed)
        return tf.nn.experimental.stateless_dropout(value, 1 - keep, next_seed(self._seed))
