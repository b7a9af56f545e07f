"""Functions of each row of tensors: maps, folds and scans. The hints on parallelism and memory change nothing."""

import dataclasses
from collections.abc import Callable
from typing import Any

from tensorlet.api import arrays, math, nest
from tensorlet.api.arguments import dim
from tensorlet.api.factories import name_functions, named
from tensorlet.core import composites, dtypes, errors, shapes
from tensorlet.core.apply import convert, current_mode, raw
from tensorlet.core.composites import Composite, CompositeSpec, RaggedTensor, RaggedTensorSpec, SparseTensor
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop
from tensorlet.functions.tensor_array import TensorArray
from tensorlet.functions.tracing import PythonTrace
from tensorlet.runtime.constants import convert_to_tensor

__all__ = ["foldl", "foldr", "map_fn", "scan", "vectorized_map"]


def _as_tensors(structure: Any) -> Any:
    return nest.map_structure(lambda x: x if isinstance(x, Composite | TensorArray) else convert(x), structure)


def _count(x: Any) -> Any:
    if isinstance(x, RaggedTensor):
        return dim(x.row_splits, 0) - 1
    if isinstance(x, SparseTensor):
        return arrays.cast(x.dense_shape[0], dtypes.int32)
    if x.ndim == 0:
        raise errors.BadValueError("elems must have at least one axis")
    return dim(x, 0)


def _reader(x: Any) -> Callable[[Tensor], Any]:
    if isinstance(x, RaggedTensor):
        return lambda index: x[index]  # type: ignore[index, unused-ignore]
    if not isinstance(x, SparseTensor):
        return TensorArray(x.dtype, element_shape=x.shape and x.shape[1:]).unstack(x).read

    def sparse_row(index: Tensor) -> SparseTensor:
        kept = x.indices[:, 0] == arrays.cast(index, dtypes.int64)
        places, values = arrays.boolean_mask(x.indices[:, 1:], kept), arrays.boolean_mask(x.values, kept)
        return SparseTensor(places, values, x.dense_shape[1:])

    return sparse_row


class _Rows:
    """A structure of tensors that have as many rows each."""

    def __init__(self, elems: Any) -> None:
        self.structure = _as_tensors(elems)
        if not (counts := [_count(leaf) for leaf in nest.flatten(self.structure)]):
            raise errors.BadValueError("elems must hold at least one tensor")
        if len(known := {count for count in counts if isinstance(count, int)}) > 1:
            raise errors.BadValueError(f"the tensors of elems have different numbers of rows: {sorted(known)}")
        self.count = known.pop() if known else counts[0]
        self._readers = nest.map_structure(_reader, self.structure)

    def __getitem__(self, index: Any) -> Any:
        return nest.map_structure(lambda read: read(convert(index)), self._readers)

    def loop(self, step: Callable[[Tensor, Any], Any], start: Any, *, skip: int = 0, reverse: bool = False) -> Any:
        """The last state, after `state = step(index, state)` for each row but the first `skip`."""

        def body(done: Tensor, state: Any) -> tuple[Tensor, Any]:
            return done + 1, step(self.count - 1 - done if reverse else done, state)

        return while_loop(lambda done, _: done < self.count, body, (skip, start))[1]


class _Column:
    """How the results of one spec are kept in tensor arrays, and joined."""

    def __init__(self, spec: Any, count: Any, infer_shape: bool) -> None:
        self._spec = spec if isinstance(spec, TensorSpec | CompositeSpec) else TensorSpec(None, spec)
        self._count = count if isinstance(count, int) else None
        if isinstance(self._spec, TensorSpec):
            self.blanks = [
                TensorArray(self._spec.dtype, count, infer_shape=infer_shape, element_shape=self._spec.shape)
            ]
            return
        parts = list(self._spec.components.values())
        if isinstance(self._spec, RaggedTensorSpec):
            parts.append(TensorSpec([None], self._spec.row_splits_dtype))
        else:
            parts[0], parts[2] = TensorSpec([None, None], dtypes.int64), TensorSpec([None, None], dtypes.int64)
        self.blanks = [
            TensorArray(p.dtype, count, infer_shape=False, element_shape=p.shape and (None, *p.shape[1:]))
            for p in parts
        ]

    def _parts(self, index: Tensor, value: Any) -> list[Tensor]:
        if isinstance(self._spec, TensorSpec):
            if isinstance(value, Composite):
                raise errors.BadValueError(
                    f"fn returned a {type(value).__name__}; give its spec as fn_output_signature"
                )
            return [convert_to_tensor(value, self._spec.dtype)]
        if isinstance(self._spec, RaggedTensorSpec):
            values, *splits = composites.components(value if isinstance(value, Composite) else convert(value))
            if len(splits) != self._spec.ragged_rank:
                raise errors.BadValueError(f"fn returned {len(splits)} ragged axes, not {self._spec.ragged_rank}")
            lengths = [*(s[1:] - s[:-1] for s in splits), convert([_count(value)])]
            return [values, *(arrays.cast(part, self._spec.row_splits_dtype) for part in lengths)]
        places = arrays.pad(value.indices, [[0, 0], [1, 0]], constant_values=arrays.cast(index, dtypes.int64))
        return [places, value.values, value.dense_shape[None]]

    def write(self, written: list[TensorArray], index: Tensor, value: Any) -> list[TensorArray]:
        return [array.write(index, part) for array, part in zip(written, self._parts(index, value), strict=True)]

    def joined(self, written: list[TensorArray], name: str | None) -> Any:
        if isinstance(self._spec, TensorSpec):
            stacked = written[0].stack()
            if stacked.ndim:
                stacked.set_shape((self._count, *shapes.unknown(stacked.ndim - 1)))  # type: ignore[misc]
            return named(stacked, name)
        parts = [array.concat() for array in written]
        if not isinstance(self._spec, RaggedTensorSpec):
            sizes = arrays.concat([arrays.shape(parts[2], dtypes.int64)[:1], math.reduce_max(parts[2], 0)], 0)
            return SparseTensor(parts[0], parts[1], sizes)
        result, *lengths, outermost = parts
        for level in reversed([outermost, *lengths]):
            result = RaggedTensor(result, arrays.pad(math.cumsum(level), [[1, 0]]))  # type: ignore[assignment]
        return result


class _Results:
    """The columns for a structure of dtypes or specs."""

    def __init__(self, signature: Any, count: Any, infer_shape: bool) -> None:
        self._signature = signature
        self._columns = [_Column(spec, count, infer_shape) for spec in nest.flatten(signature)]
        self.blanks = [column.blanks for column in self._columns]

    def write(self, written: list[Any], index: Any, result: Any) -> list[Any]:
        nest.assert_same_structure(self._signature, result, check_types=False)
        rows = zip(self._columns, written, nest.flatten(result), strict=True)
        return [column.write(parts, index, value) for column, parts, value in rows]

    def joined(self, written: list[Any], name: str | None) -> Any:
        columns = [column.joined(parts, name) for column, parts in zip(self._columns, written, strict=True)]
        return nest.pack_sequence_as(self._signature, columns)


def _row_spec(x: Any) -> Any:
    if isinstance(x, RaggedTensor):
        return RaggedTensorSpec(None, x.dtype, len(x.nested_row_splits) - 1, x.row_splits.dtype)
    return composites.SparseTensorSpec(None, x.dtype) if isinstance(x, SparseTensor) else x.dtype


def _detached(result: Any, back_prop: bool) -> Any:
    return (
        result
        if back_prop or current_mode().is_eager
        else nest.map_structure(raw.StopGradient, result, expand_composites=True)
    )


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks `fn` of each row. `fn_output_signature` gives its dtypes or specs, where they differ from the rows'."""
    rows = _Rows(elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    results = _Results(
        nest.map_structure(_row_spec, rows.structure) if signature is None else signature, rows.count, infer_shape
    )
    written = rows.loop(lambda index, written: results.write(written, index, fn(rows[index])), results.blanks)
    return _detached(results.joined(written, name), back_prop)


def vectorized_map(fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """As `map_fn`, but it finds the dtypes itself, and a tensor with one row serves all the others' rows."""
    elems = _as_tensors(elems)
    counts = [_count(leaf) for leaf in nest.flatten(elems)]
    count = max(counts) if all(isinstance(size, int) for size in counts) else math.reduce_max(counts)

    def spread(x: Any) -> Any:
        if isinstance(x, Composite) or len(counts) == 1 or (isinstance(count, int) and _count(x) == count):
            return x
        return arrays.broadcast_to(x, arrays.concat([[count], arrays.shape(x)[1:]], 0))

    elems = nest.map_structure(spread, elems)
    if current_mode().is_eager and count:
        rows = _Rows(elems)
        found = [fn(rows[index]) for index in range(int(count))]
        return nest.map_structure(lambda *column: column[0] if column[0] is None else arrays.stack(column), *found)
    with PythonTrace("sample").recording():
        signature = nest.map_structure(_open_spec, _as_tensors(fn(_Rows(elems)[0])))
    return map_fn(fn, elems, fn_output_signature=signature)


def _open_spec(sample: Any) -> Any:
    spec: Any = composites.spec_of(sample)
    return spec if isinstance(spec, TensorSpec) else dataclasses.replace(spec, shape=None)


def _fold(reverse: bool) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        """The last value of `total = fn(total, row)`. Without an initializer, a row is the first total."""
        rows = _Rows(elems)
        start = rows[rows.count - 1 if reverse else 0] if initializer is None else _as_tensors(initializer)
        total = rows.loop(
            lambda index, total: fn(total, rows[index]), start, skip=int(initializer is None), reverse=reverse
        )
        return _detached(total, back_prop)

    return fold


foldl = _fold(reverse=False)
foldr = _fold(reverse=True)
name_functions(globals())


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks each value of `total = fn(total, row)`. Without an initializer, a row is the first total."""
    rows = _Rows(elems)
    first = rows.count - 1 if reverse else 0
    start = rows[first] if initializer is None else _as_tensors(initializer)
    signature = nest.map_structure(lambda x: TensorSpec(x.shape if infer_shape else None, x.dtype), start)
    results = _Results(signature, rows.count, infer_shape)

    def step(index: Tensor, state: Any) -> Any:
        total = fn(state[0], rows[index])
        return total, results.write(state[1], index, total)

    written = results.write(results.blanks, first, start) if initializer is None else results.blanks
    _, written = rows.loop(step, (start, written), skip=int(initializer is None), reverse=reverse)
    return _detached(results.joined(written, name), back_prop)
