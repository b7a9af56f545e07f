"""A group of elementwise steps, and its code for the evaluator in `kernels/pointwise.c`."""

import math

from tensorlet.compiler.backends.native.assembler import Instruction, Role, Value
from tensorlet.core.ir import Node
from tensorlet.native import engine

# Together they stay within the evaluator's slots.
MAX_INPUTS, MAX_OUTPUTS, MAX_STEPS = 16, 6, 26

# Rough CPU cycles for one element, which decide how many threads a group gets.
_CYCLES_PER_BYTE = 0.1
_PLAIN_CYCLES = 0.2
_CYCLES = {
    **dict.fromkeys(["RealDiv", "Reciprocal", "Sqrt", "ComplexAbs"], 0.7),
    **dict.fromkeys(["Exp", "Expm1", "Log", "Log1p", "Tanh", "Sigmoid", "Elu", "Selu", "TanhGelu"], 1.5),
    **dict.fromkeys(["Erf", "Erfc", "Gelu", "Softplus", "Sin", "Cos", "FloorDiv", "FloorMod"], 3.0),
    **dict.fromkeys(["Pow", "Tan", "Asin", "Acos", "Atan", "Atan2", "Angle", "Sinh", "Cosh"], 20.0),
}
# Where every product has its arguments for an addend: whether there is one, and the bounds of the sum.
_ADDEND = slice(2, 5)


def _op(step: Instruction) -> str:
    return step.kernel.partition(":")[0]


def clamp_of(step: Instruction) -> tuple[float, float] | None:
    """The bounds, if the step only clamps one operand."""
    if _op(step) in ("Relu", "Relu6"):
        return 0.0, 6.0 if _op(step) == "Relu6" else math.inf
    bounds = [x.fact.value for x in step.inputs if x.fact.value is not None and x.fact.shape == ()]
    if _op(step) not in ("Maximum", "Minimum") or len(bounds) != 1 or math.isnan(bound := float(bounds[0])):
        return None
    return (bound, math.inf) if _op(step) == "Maximum" else (-math.inf, bound)


class FusionGroup:
    """It grows from its last step backwards. That step's result is its first output, which a reduction may follow."""

    def __init__(self, last: Instruction, reduction: Instruction | None = None, escapes: bool = True) -> None:
        self.steps = [last]
        self.outputs = list(last.outputs)
        self.inputs = dict.fromkeys(last.inputs)
        self.product: Instruction | None = None
        """A kernel whose epilogue the steps are."""
        self._reduction = reduction
        self._kept = set(last.outputs * escapes)
        """Of the last step's result and the product's, those that something else reads."""

    def add(self, instruction: Instruction, escapes: bool) -> None:
        if instruction.role is Role.PRODUCT:
            self.product = instruction
            self._kept.update(instruction.outputs * escapes)
            return
        self.steps.insert(0, instruction)
        self.outputs += instruction.outputs * escapes
        del self.inputs[instruction.outputs[0]]
        self.inputs.update(dict.fromkeys(instruction.inputs))

    def finish(self) -> list[Instruction]:
        nodes, inputs, reduction = (
            [node for step in self.steps for node in step.nodes],
            list(self.inputs),
            self._reduction,
        )
        if self.product:
            return [self._with_product(self.product, nodes), *([reduction] if reduction else ())]
        if reduction is None:
            return [Instruction("pointwise", inputs, self.outputs, [*self._code(inputs)], nodes=nodes)]
        args = [*reduction.args, bool(self._kept), *self._code(inputs)]
        inputs, outputs = [reduction.inputs[1], *inputs], self.outputs + reduction.outputs
        return [Instruction("reduce_pointwise", inputs, outputs, args, nodes=nodes + reduction.nodes)]

    def _with_product(self, product: Instruction, nodes: list[Node]) -> Instruction:
        others = [value for value in self.inputs if value is not product.outputs[0]]
        if product.outputs[0] not in self._kept and (bounds := self._bounds_of_sum(product, others)):
            product.args[_ADDEND] = [1, *bounds]
        args = [*product.args, *self._code([*product.outputs, *others])]
        outputs = [*self.outputs, *product.outputs]
        return Instruction(product.kernel, [*product.inputs, *others], outputs, args, nodes=product.nodes + nodes)

    def _bounds_of_sum(self, product: Instruction, others: list[Value]) -> tuple[float, float] | None:
        """For a residual connection, which a product can add in its registers: the bounds of the clamp after it."""
        first, *rest = self.steps
        is_sum = _op(first) == "AddV2" and len(others) == 1 and set(first.inputs) == {*product.outputs, *others}
        if not is_sum or len(rest) > 1 or len(self.outputs) > 1 or product.args[:2] != [-math.inf, math.inf]:
            return None
        return clamp_of(rest[0]) if rest else (-math.inf, math.inf)

    def _code(self, inputs: list[Value]) -> list[int | float]:
        depends = {value: 1 << index for index, value in enumerate(inputs)}
        last_read: dict[Value, int] = {}
        for index, step in enumerate(self.steps):
            depends[step.outputs[0]] = 0
            for value in step.inputs:
                depends[step.outputs[0]] |= depends[value]
                last_read[value] = index
        serves = {value: 1 << index for index, value in enumerate(self.outputs)}
        for step in reversed(self.steps):
            for value in step.inputs:
                serves[value] = serves.get(value, 0) | serves[step.outputs[0]]

        written = {step.outputs[0]: index for index, step in enumerate(self.steps)}
        outputs: list[int] = []
        for output in self.outputs:
            spent = {x for x in inputs if last_read[x] <= written[output] and _size(x) == _size(output)} - self._kept
            outputs += [output.fact.dtype.as_datatype_enum, depends[output], sum(depends[x] for x in spent)]
        slots, lines = self._slots(inputs, last_read), list[int]()
        for step in self.steps:
            operands = [slots[value] for value in step.inputs]
            operands += operands[-1:] * (3 - len(operands))
            lines += [engine.POINTWISE_STEPS[step.kernel], slots[step.outputs[0]], *operands, serves[step.outputs[0]]]
        pairs = [pair for step in self.steps for pair in step.same_shapes]
        checks = [depends[value] for a, b in pairs if depends[a] != depends[b] for value in (a, b)]
        cycles = _CYCLES_PER_BYTE * sum(_size(x) for x in (*inputs, *self.outputs) if x.fact.shape != ())
        cycles += sum(_CYCLES.get(_op(step), _PLAIN_CYCLES) * max(_size(step.outputs[0]) / 4, 1) for step in self.steps)
        counts = [len(inputs), len(self.outputs), len(self.steps), len(checks) // 2]
        return [*counts, max(map(_size, slots)), cycles, *outputs, *lines, *checks]

    def _slots(self, inputs: list[Value], last_read: dict[Value, int]) -> dict[Value, int]:
        slots = {value: index for index, value in enumerate((*inputs, *self.outputs))}
        fixed = count = len(slots)
        free: list[int] = []
        for index, step in enumerate(self.steps):
            (result,) = step.outputs
            spent = [x for x in dict.fromkeys(step.inputs) if last_read[x] == index and slots[x] >= fixed]
            # A step can write over an operand only if their elements are equally wide.
            free += [slots[x] for x in spent if _size(x) == _size(result)]
            if result not in slots:
                count += not free
                slots[result] = free.pop() if free else count - 1
            free += [slots[x] for x in spent if _size(x) != _size(result)]
        return slots


def _size(value: Value) -> int:
    """In bytes, as the engine holds an element."""
    return engine.ITEM_SIZES[value.fact.dtype.as_datatype_enum]
