"""The rest of `tf.compat.v1.train` that a training loop uses: schedules, moving averages and a coordinator."""

import functools
import math
import threading
from collections.abc import Callable, Iterable
from typing import Any

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf1.optimizers import companion
from tensorlet.core import errors
from tensorlet.core.apply import convert
from tensorlet.runtime.variable import Variable, unwrap


def _schedule(rate_at: Callable[..., Any]) -> Callable[..., Any]:
    """In a graph a schedule is a tensor. Outside one it is a function, which reads the step each time."""

    @functools.wraps(rate_at)
    def schedule(*args: Any, **kwargs: Any) -> Any:
        return functools.partial(rate_at, *args, **kwargs) if tf.executing_eagerly() else rate_at(*args, **kwargs)

    return schedule


def _progress(learning_rate: Any, global_step: Any, decay_steps: Any, staircase: bool = False) -> tuple[Any, Any]:
    if global_step is None:
        raise errors.BadValueError("a schedule needs a global_step")
    rate = convert(learning_rate)
    periods = tf.cast(global_step, rate.dtype) / tf.cast(decay_steps, rate.dtype)
    return rate, tf.floor(periods) if staircase else periods


@_schedule
def exponential_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False, name: Any = None
) -> Any:
    rate, periods = _progress(learning_rate, global_step, decay_steps, staircase)
    return tf.multiply(rate, tf.cast(decay_rate, rate.dtype) ** periods, name)


@_schedule
def natural_exp_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False, name: Any = None
) -> Any:
    rate, periods = _progress(learning_rate, global_step, decay_steps, staircase)
    return tf.multiply(rate, tf.exp(-periods * decay_rate), name)


@_schedule
def inverse_time_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False, name: Any = None
) -> Any:
    rate, periods = _progress(learning_rate, global_step, decay_steps, staircase)
    return tf.divide(rate, 1 + periods * decay_rate, name)


@_schedule
def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: Any = None,
) -> Any:
    rate, periods = _progress(learning_rate, global_step, decay_steps)
    done = periods / tf.maximum(tf.math.ceil(periods), 1) if cycle else tf.minimum(periods, 1)
    return tf.add((rate - end_learning_rate) * (1 - done) ** power, end_learning_rate, name)


@_schedule
def cosine_decay(learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: Any = None) -> Any:
    rate, periods = _progress(learning_rate, global_step, decay_steps)
    return tf.multiply(rate, (1 - alpha) * 0.5 * (1 + tf.cos(math.pi * tf.minimum(periods, 1))) + alpha, name)


@_schedule
def piecewise_constant(x: Any, boundaries: Any, values: Any, name: Any = None) -> Any:
    if len(values) != len(boundaries) + 1:
        raise errors.BadValueError("there must be one value more than there are boundaries")
    x = convert(x)
    return tf.gather(tf.stack(values), tf.reduce_sum(tf.cast(x > tf.cast(boundaries, x.dtype), tf.int32)), name=name)


class ExponentialMovingAverage:
    """Keeps a moving average of each variable or tensor that `apply` is given."""

    def __init__(
        self, decay: Any, num_updates: Any = None, zero_debias: bool = False, name: str = "ExponentialMovingAverage"
    ) -> None:
        self.name, self._decay, self._num_updates, self._zero_debias = name, decay, num_updates, zero_debias
        self._averages: dict[Any, Any] = {}

    def apply(self, var_list: Iterable[Any] | None = None) -> Any:
        values = list(map(unwrap, v1.trainable_variables() if var_list is None else var_list))
        for value in values:
            if value.ref() not in self._averages:
                self._averages[value.ref()] = self._new_average(value)
        decay = convert(self._decay)
        if self._num_updates is not None:
            count = tf.cast(self._num_updates, decay.dtype)
            decay = tf.minimum(decay, (1 + count) / (10 + count))
        pairs = [(self.average(value), value) for value in values]
        updates = [mean.assign_sub((mean - x) * tf.cast(1 - decay, x.dtype), read_value=False) for mean, x in pairs]
        return tf.group(updates, name=self.name)

    def _new_average(self, value: Any) -> Any:
        if not value.dtype.is_floating:
            raise errors.BadTypeError(f"only floats can be averaged, not {value!r:.80}")
        if not isinstance(value, Variable):
            if self._zero_debias:
                refuse("ExponentialMovingAverage(zero_debias=True) for tensors")
            return companion(value, self.name, lambda: tf.zeros(value.shape, value.dtype))
        if not v1.executing_eagerly_outside_functions():
            v1.add_to_collection(v1.GraphKeys.MOVING_AVERAGE_VARIABLES, value)
        return companion(value, self.name, value.read_value)

    def average(self, var: Any) -> Any:
        return self._averages.get(unwrap(var).ref())

    def average_name(self, var: Any) -> str:
        average = self.average(var)
        return f"{var.name[:-2]}/{self.name}" if average is None else str(average.name[:-2])

    def variables_to_restore(self, moving_avg_variables: Iterable[Any] | None = None) -> dict[str, Any]:
        """For a Saver that loads the averages into the variables themselves."""
        averaged = moving_avg_variables or v1.trainable_variables() + v1.moving_average_variables()
        by_name = {self.average_name(var): var for var in averaged}
        taken = set(map(id, by_name.values()))
        return {var.name[:-2]: var for var in v1.global_variables() if id(var) not in taken} | by_name


class Coordinator:
    """Tells a program's threads when to stop, and hands on the first error among them."""

    def __init__(self, clean_stop_exception_types: Any = None) -> None:
        self._clean, self._stop = clean_stop_exception_types or (errors.OutOfRangeError,), threading.Event()
        self._errors: list[BaseException] = []
        self._threads: list[threading.Thread] = []
        self.should_stop, self.wait_for_stop = self._stop.is_set, self._stop.wait
        self.register_thread = self._threads.append

    def request_stop(self, ex: Any = None) -> None:
        error = ex[1] if isinstance(ex, tuple) else ex
        if error is not None and not isinstance(error, self._clean):
            self._errors.append(error)
        self._stop.set()

    def clear_stop(self) -> None:
        self._errors.clear()
        self._stop.clear()

    def raise_requested_exception(self) -> None:
        if self._errors:
            raise self._errors[0]

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        waited = [*self._threads, *(threads or ())]
        while any(thread.is_alive() for thread in waited) and not self.wait_for_stop(0.1):
            pass
        for thread in waited:
            thread.join(stop_grace_period_secs)
        self.raise_requested_exception()
        if not ignore_live_threads and (live := [thread.name for thread in waited if thread.is_alive()]):
            raise errors.BadStateError(f"these threads did not stop: {errors.choices(live)}")


def start_queue_runners(
    sess: Any = None, coord: Any = None, daemon: bool = True, start: bool = True, collection: str = "queue_runners"
) -> list[threading.Thread]:
    """Many programs call it for graphs that have none."""
    if (sess.graph if sess else v1.get_default_graph()).get_collection(collection):
        refuse("queue runners", "feed the graph, or use tf.data")
    return []


def replica_device_setter(ps_tasks: int = 0, *args: Any, cluster: Any = None, **options: Any) -> None:
    """Without parameter servers it asks for no device."""
    if ps_tasks or cluster is not None:
        refuse("replica_device_setter with parameter servers")
