"""Running one of TensorFlow 1's recurrent cells over a sequence."""

from typing import Any

from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.rnn_cells import iteration_seeds, map_sizes
from tensorlet.compat.tf1.variable_scopes import get_variable_scope, variable_scope
from tensorlet.core import errors, nest
from tensorlet.core.apply import convert, current_mode


def _first_state(cell: Any, initial_state: Any, batch_size: Any, dtype: Any) -> Any:
    if initial_state is None and dtype is None:
        raise errors.BadValueError("a recurrent network needs an initial_state or a dtype")
    return cell.zero_state(batch_size, dtype) if initial_state is None else initial_state


def _step(cell: Any, inputs: Any, state: Any, time: Any, lengths: Any) -> tuple[Any, Any]:
    """Past its length, a sequence gives zeros and keeps its state."""
    outputs, new = cell(inputs, state)
    if lengths is None:
        return outputs, new
    is_live = time < tf.cast(lengths, tf.int32)
    outputs = nest.map_structure(lambda y: tf.compat.v1.where(is_live, y, tf.zeros_like(y)), outputs)
    kept = (tf.compat.v1.where(is_live, *pair) for pair in zip(nest.flatten(new), nest.flatten(state), strict=True))
    return outputs, nest.pack_sequence_as(new, kept)


def _swapped(structure: Any) -> Any:
    return nest.map_structure(lambda x: tf.transpose(x, [1, 0, *range(2, x.ndim)]), structure)


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    with variable_scope(scope or "rnn"):
        inputs = nest.map_structure(convert, inputs)
        inputs = inputs if time_major else _swapped(inputs)
        first = nest.flatten(inputs)[0]
        steps, batch_size = tf.unstack(tf.shape(first)[:2])
        state = _first_state(cell, initial_state, batch_size, dtype)
        kind, batch = dtype or nest.flatten(state)[0].dtype, first.shape[1]
        arrays = map_sizes(lambda shape: tf.TensorArray(kind, steps, element_shape=[batch, *shape]), cell.output_size)
        outer = current_mode()

        def body(time: Any, arrays: Any, state: Any) -> Any:
            with iteration_seeds(outer, time):
                outputs, state = _step(
                    cell, nest.map_structure(lambda x: x[time], inputs), state, time, sequence_length
                )
            return time + 1, nest.map_structure(lambda array, y: array.write(time, y), arrays, outputs), state

        _, arrays, state = tf.while_loop(lambda time, *_: time < steps, body, (0, arrays, state))
        outputs = nest.map_structure(lambda array: array.stack(), arrays)
        for output in nest.flatten(outputs):
            output.set_shape([*first.shape[:2], *output.shape[2:]])
        return outputs if time_major else _swapped(outputs), state


def static_rnn(
    cell: Any, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None
) -> tuple[list[Any], Any]:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise errors.BadTypeError("inputs must be a list with a tensor for each step")
    with variable_scope(scope or "rnn"):
        state, outputs = _first_state(cell, initial_state, tf.shape(nest.flatten(inputs)[0])[0], dtype), []
        for time, step_inputs in enumerate(inputs):
            output, state = _step(cell, step_inputs, state, time, sequence_length)
            outputs.append(output)
            get_variable_scope().reuse_variables()
        return outputs, state


def _reversed(structure: Any, lengths: Any, time_axis: int) -> Any:
    if lengths is None:
        return nest.map_structure(lambda x: tf.reverse(x, [time_axis]), structure)
    return nest.map_structure(lambda x: tf.reverse_sequence(x, lengths, time_axis, 1 - time_axis), structure)


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    options = {"sequence_length": sequence_length, "dtype": dtype, "time_major": time_major}
    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = dynamic_rnn(cell_fw, inputs, initial_state=initial_state_fw, scope="fw", **options)
        mirrored = _reversed(inputs, sequence_length, int(not time_major))
        backward, state_bw = dynamic_rnn(cell_bw, mirrored, initial_state=initial_state_bw, scope="bw", **options)
        return (forward, _reversed(backward, sequence_length, int(not time_major))), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    def mirrored(steps: Any) -> Any:
        return tf.unstack(_reversed(tf.stack(steps), sequence_length, 0))

    with variable_scope(scope or "bidirectional_rnn"):
        forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, "fw")
        backward, state_bw = static_rnn(cell_bw, mirrored(inputs), initial_state_bw, dtype, sequence_length, "bw")
        return [tf.concat(pair, -1) for pair in zip(forward, mirrored(backward), strict=True)], state_fw, state_bw
