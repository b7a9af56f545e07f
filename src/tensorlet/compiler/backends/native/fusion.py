"""Merges instructions so that fewer values pass through memory.

An instruction is only ever moved later, to the place of its first reader, and never across a jump, a label or a move.
"""

import collections
import dataclasses
import itertools
import math
from collections.abc import Sequence

from tensorlet.compiler.backends.native.assembler import Instruction, Role, Value
from tensorlet.compiler.backends.native.groups import MAX_INPUTS, MAX_OUTPUTS, MAX_STEPS, FusionGroup, clamp_of
from tensorlet.core.facts import Fact

_VIEWS = ("reshape", "expand_dims", "squeeze")
_CHEAP_STEPS = ("AddV2:float", "Sub:float", "Mul:float")
# Where every product has its bias among its inputs, and its lower and upper bounds among its arguments.
_BIAS, _BOUNDS = 2, slice(0, 2)


def fuse(instructions: Sequence[Instruction], results: Sequence[Value]) -> list[Instruction]:
    needed = _needed(instructions, results)
    reads = collections.Counter(value for instruction in needed for value in instruction.inputs)
    reads.update(results)
    fused: list[Instruction] = []
    for is_control, run in itertools.groupby(needed, lambda instruction: instruction.role is Role.CONTROL):
        block = list(run)
        fused += block if is_control else _group(_repeat_cheap_steps(_absorb(block, reads), reads), reads)
    return fused


def _needed(instructions: Sequence[Instruction], results: Sequence[Value]) -> list[Instruction]:
    read, kept = set(results), []
    for instruction in reversed(instructions):
        if instruction.role in (Role.CONTROL, Role.CHECK) or not read.isdisjoint(instruction.outputs):
            read.update(instruction.inputs)
            kept.append(instruction)
    return kept[::-1]


def _absorb(block: list[Instruction], reads: collections.Counter[Value]) -> list[Instruction]:
    """Gives products their biases and clamps, also across a change of shape, and concatenations their gathers."""
    placed: dict[Instruction, None] = {}
    for instruction in block:
        if instruction.kernel == "concat":
            _take_in_gathers(instruction, placed, reads)
        _place(instruction, placed, reads)
    return list(placed)


def _take_in_gathers(concat: Instruction, placed: dict[Instruction, None], reads: collections.Counter[Value]) -> None:
    """Embeddings that are only looked up to be put side by side go straight to their place."""
    *parts, axis = concat.inputs
    rank = concat.outputs[0].fact.rank
    if not rank or rank < 2 or _scalar(axis) not in (-1, rank - 1):
        return
    gathers = [x.producer if reads[x] == 1 and x.producer in placed and _picks_rows(x) else None for x in parts]
    if not any(gathers):
        return
    concat.kernel, concat.inputs, concat.args = "concat_gathered", [], [gather is not None for gather in gathers]
    for part, gather in zip(parts, gathers, strict=True):
        concat.inputs += gather.inputs[:2] if gather else [part]
        if gather:
            del placed[gather]
            concat.nodes += gather.nodes


def _picks_rows(value: Value) -> bool:
    gather = value.producer
    if gather is None or gather.kernel != "gather" or gather.args != [0]:
        return False
    table, _, axis = gather.inputs
    return table.fact.rank == 2 and _scalar(axis) == 0


def _scalar(value: Value) -> int | None:
    known = value.fact.value
    return None if known is None or known.shape else int(known)


def _place(step: Instruction, placed: dict[Instruction, None], reads: collections.Counter[Value]) -> None:
    """It is no closure: one that calls itself is a cycle, and would keep the weights until a garbage collection."""
    for index, value in enumerate(step.inputs if step.role is Role.STEP else ()):
        producer, others = value.producer, step.inputs[:index] + step.inputs[index + 1 :]
        if producer is None or reads[value] != 1 or producer not in placed or step.same_shapes:
            continue
        if producer.role is Role.PRODUCT and _take_on(producer, step, others):
            del placed[producer]
            producer.nodes += step.nodes
            step = _with_output(producer, step.outputs[0])
            break
        if producer.kernel in _VIEWS and _commutes(producer, others):
            del placed[producer]
            source, result = producer.inputs[0], step.outputs[0]
            step.inputs[index] = source
            producer.inputs[0] = Value(Fact(result.fact.dtype, source.fact.shape))
            reads[producer.inputs[0]] = 1
            _place(_with_output(step, producer.inputs[0]), placed, reads)
            step = _with_output(producer, result)
            break
    placed[step] = None


def _with_output(instruction: Instruction, output: Value) -> Instruction:
    instruction.outputs, output.producer = [output], instruction
    return instruction


def _is_row(operand: Value, of: Value) -> bool:
    """Whether the operand has one element for each column of the other, and so cannot enlarge it."""
    row, whole = operand.fact.shape, of.fact.shape
    if not row or not whole or len(row) > len(whole) or whole[-1] is None:
        return False
    return row[-1] == whole[-1] and set(row[:-1]) <= {1}


def _commutes(view: Instruction, operands: Sequence[Value]) -> bool:
    """Whether a step on these operands gives the same before the view as after it, and gains by going first."""
    before, after = view.inputs[0], view.outputs[0]
    earlier = before.producer
    if earlier is None or not (earlier.role in (Role.STEP, Role.PRODUCT) or earlier.kernel in _VIEWS):
        return False
    return all(x.fact.shape == () or (_is_row(x, before) and _is_row(x, after)) for x in operands)


def _take_on(product: Instruction, step: Instruction, operands: Sequence[Value]) -> bool:
    low, high = product.args[_BOUNDS]
    if bounds := clamp_of(step):
        product.args[_BOUNDS] = [min(max(float(old), bounds[0]), bounds[1]) for old in (low, high)]  # type: ignore[arg-type]
        return True
    is_plain = (low, high) == (-math.inf, math.inf) and product.inputs[_BIAS].fact.shape == (0,)
    if is_plain and step.kernel.startswith("AddV2:") and _is_row(operands[0], product.outputs[0]):
        product.inputs[_BIAS] = operands[0]
        return True
    return False


def _repeat_cheap_steps(block: list[Instruction], reads: collections.Counter[Value]) -> list[Instruction]:
    """A shift or a scale that is read again after a product is computed again there, so that it need not be stored.

    That is how a normalisation's gradient comes by `x - mean`.
    """
    step_reads = collections.Counter(x for step in block if step.role is Role.STEP for x in step.inputs)
    repeatable: set[Value] = set()
    at_hand: dict[Value, Value] = {}
    repeated = []
    for instruction in block:
        if instruction.role is Role.PRODUCT:
            at_hand.clear()
        for index, value in enumerate(instruction.inputs):
            if value not in repeatable:
                continue
            if value not in at_hand:
                repeated.append(_copy_of(value, reads))
                at_hand[value] = repeated[-1].outputs[0]
            reads[value] -= 1
            reads[at_hand[value]] += 1
            instruction.inputs[index] = at_hand[value]
        if _is_cheap(instruction, reads) and 1 < reads[result := instruction.outputs[0]] == step_reads[result]:
            repeatable.add(result)
            at_hand[result] = result
        repeated.append(instruction)
    return [step for step in repeated if step.role is not Role.STEP or reads[step.outputs[0]]]


def _is_cheap(step: Instruction, reads: collections.Counter[Value]) -> bool:
    """Whether the step shifts or scales a tensor that has other readers, and so is stored anyway."""
    if not step.kernel.startswith(_CHEAP_STEPS) or step.same_shapes:
        return False
    whole = [x for x in step.inputs if x.fact.shape == step.outputs[0].fact.shape]
    return len(whole) == 1 and reads[whole[0]] > 1 and not any(x.is_variable for x in step.inputs)


def _copy_of(value: Value, reads: collections.Counter[Value]) -> Instruction:
    assert value.producer is not None
    reads.update(value.producer.inputs)
    return _with_output(dataclasses.replace(value.producer, inputs=[*value.producer.inputs]), Value(value.fact))


def _group(block: list[Instruction], reads: collections.Counter[Value]) -> list[Instruction]:
    """Goes backwards. A step joins the group of its first reader if it has that group's shape, and so may a product."""
    # For each value, where its readers in this block end up, once for each read.
    readers: dict[Value, list[float]] = collections.defaultdict(list)
    placed: dict[float, Instruction | FusionGroup] = {}
    for position, instruction in reversed(list(enumerate(block))):
        home: float = position
        if instruction.role in (Role.STEP, Role.PRODUCT):
            (value,) = instruction.outputs
            first = min(readers[value], default=position)
            group, escapes = placed.get(first), readers[value].count(first) < reads[value]
            if isinstance(group, Instruction) and _can_start(group, instruction):
                placed[home := first] = FusionGroup(instruction, group, escapes)
            elif isinstance(group, FusionGroup) and _fits(group, instruction, escapes):
                group.add(instruction, escapes)
                home = first
        if home == position:
            placed[position] = FusionGroup(instruction) if instruction.role is Role.STEP else instruction
        for value in instruction.inputs:
            # A product reads just before its group starts, so what it reads cannot join that group.
            readers[value].append(home - 0.5 * (instruction.role is Role.PRODUCT))
    return [
        x for _, item in sorted(placed.items()) for x in (item.finish() if isinstance(item, FusionGroup) else [item])
    ]


def _can_start(reader: Instruction, step: Instruction) -> bool:
    """Whether the reader is a reduction that can take the step's result a tile at a time."""
    is_reduced = reader.kernel == "reduce" and reader.inputs[0] is step.outputs[0]
    return is_reduced and step.role is Role.STEP and step.outputs[0].fact.dtype.is_floating


def _fits(group: FusionGroup, instruction: Instruction, escapes: bool) -> bool:
    if instruction.outputs[0].fact.shape != group.outputs[0].fact.shape:
        return False
    if instruction.role is Role.PRODUCT:
        return group.product is None
    has_room = len(group.steps) < MAX_STEPS and len(group.outputs) + escapes <= MAX_OUTPUTS
    return has_room and len(group.inputs) + len(instruction.inputs) <= MAX_INPUTS
