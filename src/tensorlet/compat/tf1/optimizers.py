"""TensorFlow 1's optimisers, on the same ops and with the same names for their variables."""

from collections.abc import Iterable
from typing import Any

from tensorlet.api.effects import effect
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf2.scopes import init_scope
from tensorlet.compat.tf2.tracking import AutoTrackable
from tensorlet.core import errors, nest
from tensorlet.core.apply import convert
from tensorlet.core.gradients import IndexedSlices
from tensorlet.runtime.variable import Variable, unwrap


def companion(primary: Any, suffix: str, value: Any) -> Any:
    """A variable that is named after another, or after a tensor."""
    scope = v1.get_variable_scope().name
    with init_scope(), tf.name_scope(f"{scope}/" if scope else ""):
        return Variable(value, trainable=False, name=f"{primary.name.rpartition(':')[0]}/{suffix}")


class Optimizer(AutoTrackable):
    """Turns gradients into updates of variables."""

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    _op = ""
    """The dense op, without "ResourceApply"."""
    _has_sparse_op = False
    """Whether rows without a gradient are left alone, where the dense op would move them."""

    def __init__(self, use_locking: bool, name: str) -> None:
        self._name = name
        self._slots: dict[str, list[Any]] = {}
        self._places: dict[Any, int] = {}
        """For each variable, where its own slots are in those lists."""
        self._first_values: dict[str, float] = {}
        """Of each slot, in the order in which TensorFlow names them."""
        self._powers: list[Any] = []

    def get_name(self) -> str:
        return self._name

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def get_slot(self, var: Any, name: str) -> Any:
        return self._slots[name][self._places[var.ref()]] if name in self._slots and var.ref() in self._places else None

    def variables(self) -> list[Any]:
        return sorted([*self._powers, *nest.flatten(self._slots)], key=lambda variable: variable.name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        if callable(loss):
            with tf.GradientTape() as tape:
                tape.watch(var_list or [])
                value = loss()
            variables = tape.watched_variables() if var_list is None else nest.flatten(var_list)
            return list(zip(tape.gradient(value, variables, grad_loss), variables, strict=True))
        if tf.executing_eagerly():
            raise errors.BadStateError("outside a graph, the loss must be a function")
        if not (variables := v1.trainable_variables() if var_list is None else nest.flatten(var_list)):
            raise errors.BadValueError("there are no variables to optimise")
        return list(zip(tf.gradients(loss, variables, grad_loss), variables, strict=True))

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Any:
        return self.apply_gradients(self.compute_gradients(loss, var_list, grad_loss=grad_loss), global_step, name)

    def apply_gradients(self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None) -> Any:
        if not self._op:
            raise errors.UnimplementedError(f"{type(self).__name__} needs an apply_gradients of its own")
        if not (pairs := [(grad, unwrap(var)) for grad, var in grads_and_vars if grad is not None]):
            raise errors.BadValueError("No gradients provided for any variable")
        self._prepare([var for _, var in pairs])
        with tf.name_scope(name or self._name) as scope:
            updates = [self._constrained(var, self._update(grad, var)) for grad, var in pairs]
            with tf.control_dependencies(updates):
                updates += self._finish()
                updates += [] if global_step is None else [global_step.assign_add(1, read_value=False)]
            step = tf.group(updates, name=scope)
        if step is not None:
            v1.add_to_collection(v1.GraphKeys.TRAIN_OP, step)
        return step

    def _prepare(self, variables: list[Any]) -> None:
        for var in variables:
            if var.ref() not in self._places:
                self._places[var.ref()] = len(self._places)
                for slot, first in self._first_values.items():
                    value = lambda var=var, first=first: tf.fill(var.shape, convert(first, var.dtype))  # noqa: E731
                    self._slots.setdefault(slot, []).append(companion(var, self._name, value))

    def _update(self, grad: Any, var: Any) -> Any:
        var.note_use(watch=False)
        slots = [self.get_slot(var, slot) for slot in self._slot_order()]
        for slot in slots:
            slot.note_use(watch=False)
        op, rows = f"Apply{self._op}", []
        if isinstance(grad, IndexedSlices) and self._has_sparse_op:
            indices, positions = tf.unique(grad.indices)
            op, rows = f"Sparse{op}", [indices]
            grad = tf.math.unsorted_segment_sum(grad.values, positions, tf.size(indices))
        inputs = [*(slot.handle for slot in slots), *self._inputs(convert(grad), rows, var.dtype)]
        if not getattr(var.handle, "is_ref", False):
            return effect(None, f"Resource{op}", var.handle, *inputs, T=var.dtype, **self._attrs())
        # An imported variable may be a reference, which no op takes together with handles.
        scratch = tf.raw_ops.VarHandleOp(
            dtype=var.dtype, shape=var.shape, shared_name=f"{var.op.name}/{self._name}/copy"
        )
        with tf.control_dependencies([effect(None, "AssignVariableOp", scratch, var.read_value())]):
            update = effect(None, f"Resource{op}", scratch, *inputs, T=var.dtype, **self._attrs())
        with tf.control_dependencies([update]):
            return var.assign(tf.raw_ops.ReadVariableOp(resource=scratch, dtype=var.dtype), read_value=False)

    def _constrained(self, var: Any, update: Any) -> Any:
        if var.constraint is None:
            return update
        with tf.control_dependencies([update]):
            return var.assign(var.constraint(var), read_value=False)

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        """The op's inputs after its variables. `rows` has the indices for a sparse op."""
        raise NotImplementedError

    def _slot_order(self) -> list[str]:
        return list(self._first_values)

    def _attrs(self) -> dict[str, Any]:
        return {}

    def _finish(self) -> list[Any]:
        return []


def _scalars(dtype: Any, *values: Any) -> list[Any]:
    given = (value() if callable(value) else value for value in values)
    return [tf.cast(value, dtype) if tf.is_tensor(value) else convert(value, dtype) for value in given]


class GradientDescentOptimizer(Optimizer):
    _op = "GradientDescent"

    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _update(self, grad: Any, var: Any) -> Any:
        if not isinstance(grad, IndexedSlices):
            return super()._update(grad, var)
        step = grad.values * _scalars(var.dtype, self._learning_rate)[0]
        return var.scatter_sub(IndexedSlices(step, grad.indices))

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        return [*_scalars(dtype, self._learning_rate), grad]


class MomentumOptimizer(Optimizer):
    _op, _has_sparse_op = "Momentum", True

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum, self._use_nesterov = learning_rate, momentum, use_nesterov
        self._first_values = {"momentum": 0}

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        return [*_scalars(dtype, self._learning_rate), grad, *rows, *_scalars(dtype, self._momentum)]

    def _attrs(self) -> dict[str, Any]:
        return {"use_nesterov": self._use_nesterov}


class AdagradOptimizer(Optimizer):
    _op, _has_sparse_op = "Adagrad", True

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._first_values = learning_rate, {"accumulator": initial_accumulator_value}

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        return [*_scalars(dtype, self._learning_rate), grad, *rows]


class AdadeltaOptimizer(Optimizer):
    _op, _has_sparse_op = "Adadelta", True

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._rho, self._epsilon = learning_rate, rho, epsilon
        self._first_values = {"accum": 0, "accum_update": 0}

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        return [*_scalars(dtype, self._lr, self._rho, self._epsilon), grad, *rows]


class RMSPropOptimizer(Optimizer):
    _has_sparse_op = True

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._decay, self._momentum, self._epsilon = learning_rate, decay, momentum, epsilon
        self._op = "CenteredRMSProp" if centered else "RMSProp"
        self._first_values = {"rms": 1, "mg": 0, "momentum": 0} if centered else {"rms": 1, "momentum": 0}

    def _slot_order(self) -> list[str]:
        return sorted(self._first_values, key=["mg", "rms", "momentum"].index)

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        return [*_scalars(dtype, self._learning_rate, self._decay, self._momentum, self._epsilon), grad, *rows]


class FtrlOptimizer(Optimizer):
    _op, _has_sparse_op = "FtrlV2", True

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        *,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._beta = learning_rate, beta or 0.0
        self._strengths = l1_regularization_strength, l2_regularization_strength, l2_shrinkage_regularization_strength
        self._power, self._first_values = learning_rate_power, {"accum": initial_accumulator_value, "linear": 0}

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        rate, l1, l2, shrinkage, power = _scalars(dtype, self._learning_rate, *self._strengths, self._power)
        return [grad, *rows, rate, l1, l2 + self._beta / (2 * rate), shrinkage, power]


class AdamOptimizer(Optimizer):
    _op = "Adam"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon
        self._first_values = {"m": 0, "v": 0}

    def _prepare(self, variables: list[Any]) -> None:
        if not self._powers:
            with init_scope():
                betas = enumerate(_scalars(tf.float32, self._beta1, self._beta2), 1)
                self._powers = [Variable(beta, trainable=False, name=f"beta{number}_power") for number, beta in betas]
        super()._prepare(variables)

    def _inputs(self, grad: Any, rows: list[Any], dtype: Any) -> list[Any]:
        return [*_scalars(dtype, *self._powers, self._lr, self._beta1, self._beta2, self._epsilon), grad]

    def _finish(self) -> list[Any]:
        pairs = zip(self._powers, _scalars(tf.float32, self._beta1, self._beta2), strict=True)
        return [power.assign(power * beta, read_value=False) for power, beta in pairs]
