"""The loop of a recurrent layer. The compiler finds LSTM and GRU cells in it by their arithmetic, and fuses them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from keras.src import tree

from tensorlet.core import dtypes
from tensorlet.core.apply import current_mode
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop
from tensorlet.functions.tensor_array import TensorArray
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import shaping
from tensorlet.keras.backend.tensors import convert_to_tensor, op

_Step = Callable[[Sequence[Tensor], Sequence[Tensor]], tuple[list[Tensor], list[Tensor]]]
"""From the flat inputs of one time step and the flat states, to the flat outputs and the new states."""


def rnn(
    step_function: Callable[..., Any],
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, Any]:
    """Gives the last output, all the outputs, and the final states."""

    def in_time_order(x: Any) -> Tensor:
        x = convert_to_tensor(x) if time_major else shaping.swapaxes(x, 0, 1)
        return shaping.flip(x, 0) if go_backwards else x

    sequences = list(map(in_time_order, tree.flatten(inputs)))
    layout, output_layout = tuple(initial_states), [None]

    def cell(items: Sequence[Tensor], states: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        arguments = (*tree.pack_sequence_as(layout, states), *(constants or ()))
        output_layout[0], new_states = step_function(tree.pack_sequence_as(inputs, items), arguments)
        return tree.flatten(output_layout[0]), tree.flatten(new_states)

    step: _Step = cell
    states = list(map(convert_to_tensor, tree.flatten(layout)))
    count, steps = len(states), tensors.shape(sequences[0])[0]
    if unroll and not isinstance(steps, int):
        raise ValueError("a recurrent layer can be unrolled only if its number of time steps is fixed")
    is_loop = not (unroll or current_mode().is_eager) or steps == 0 if isinstance(steps, int) else True
    # Nothing uses the values of this step, only their dtypes and shapes.
    samples = cell([x[0] for x in sequences], states)[0] if is_loop or mask is not None else []
    if mask is not None:
        sequences.append(in_time_order(tensors.cast(mask, dtypes.bool_)))
        states += [] if zero_output_for_mask else [op("ZerosLike", sample) for sample in samples]
        step = _masked(cell, count)
    if is_loop:
        outputs, states = _loop(step, sequences, states, samples, return_all_outputs)
    else:
        outputs, states = _unrolled(step, sequences, states, return_all_outputs)
    last = [output[-1] for output in outputs]
    outputs = outputs if time_major else [shaping.swapaxes(output, 0, 1) for output in outputs]
    return (
        tree.pack_sequence_as(output_layout[0], last),
        tree.pack_sequence_as(output_layout[0], outputs),
        list(tree.pack_sequence_as(layout, states[:count])),
    )


def _masked(cell: _Step, count: int) -> _Step:
    """The mask is the last input. A masked row repeats the outputs that follow the states, or else gives zeros."""

    def step(items: Sequence[Tensor], carried: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        def choose(new: Tensor, old: Any) -> Tensor:
            extra = range(tensors.rank(items[-1]), tensors.rank(new))
            return op("SelectV2", shaping.expand_dims(items[-1], tuple(extra)), new, old)

        states, previous = carried[:count], carried[count:]
        outputs, new_states = cell(items[:-1], states)
        outputs = list(map(choose, outputs, previous)) if previous else [choose(y, 0) for y in outputs]
        return outputs, [*map(choose, new_states, states), *(outputs if previous else ())]

    return step


def _unrolled(
    step: _Step, sequences: list[Tensor], states: list[Tensor], keeps_all: bool
) -> tuple[list[Tensor], list[Tensor]]:
    history = []
    for items in zip(*map(shaping.unstack, sequences), strict=True):
        outputs, states = step(items, states)
        history.append(outputs)
    return [op("Pack", column) for column in zip(*(history if keeps_all else history[-1:]), strict=True)], states


def _loop(
    step: _Step, sequences: list[Tensor], states: list[Tensor], samples: list[Tensor], keeps_all: bool
) -> tuple[list[Tensor], list[Tensor]]:
    steps = tensors.shape(sequences[0])[0]
    sources = [TensorArray(x.dtype, steps, element_shape=tensors.static_shape(x)[1:]).unstack(x) for x in sequences]
    length = steps if keeps_all else 1

    def body(time: Tensor, written: list[TensorArray], states: list[Tensor]) -> tuple[Any, ...]:
        outputs, states = step([source.read(time) for source in sources], states)
        return time + 1, [a.write(time if keeps_all else 0, y) for a, y in zip(written, outputs, strict=True)], states

    blanks = [TensorArray(sample.dtype, length, element_shape=sample.shape) for sample in samples]
    _, written, states = while_loop(lambda time, *_: time < steps, body, (0, blanks, states))
    stacked = [array.stack() for array in written]
    for output, sample in zip(stacked, samples, strict=True):
        output.set_shape((length if isinstance(length, int) else None, *tensors.static_shape(sample)))
    return stacked, states


def _left_to_the_loop(*args: Any, **kwargs: Any) -> NoReturn:
    """Tells Keras to call `rnn` with the layer's cell."""
    raise NotImplementedError


lstm = gru = bidirectional_lstm = bidirectional_gru = _left_to_the_loop
