"""The StableHLO modules that JAX exports: reading one, refusing what could reach the host, and calling it from JAX.

Importing this module imports JAX.
"""

# The stubs of the MLIR bindings lack the methods that their Python layer adds.
# mypy: disable-error-code="attr-defined, call-arg, arg-type, no-untyped-call"

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.extend
import ml_dtypes
import numpy as np
from jax.extend.mlir import ir, refine_polymorphic_shapes
from jax.extend.mlir.dialects import func, stablehlo
from jax.interpreters import mlir

from tensorlet.core import errors

Type = tuple[tuple[int, ...], np.dtype[Any]]

_DIALECTS = frozenset({"builtin", "func", "stablehlo", "chlo", "sdy"})
_HOST_OPS = frozenset(f"stablehlo.{name}" for name in ("infeed", "outfeed", "send", "recv"))
_PRODUCTS = frozenset(f"stablehlo.{name}" for name in ("dot", "dot_general", "convolution", "dynamic_conv"))
# A custom call runs native code by name. These are only rewritten by the compiler into ordinary ops.
_KNOWN_CALLS = frozenset(
    {"Sharding", "shape_assertion", "ApproxTopK", "mhlo.topk", "mhlo.erf", "mhlo.tan"}
    | {f"stablehlo.dynamic_{name}" for name in ("reduce_window", "rng_bit_generator", "top_k", "approx_top_k")}
)
_DTYPES = {"i1": np.bool_, "bf16": ml_dtypes.bfloat16, "complex<f32>": np.complex64, "complex<f64>": np.complex128}
_KINDS = {"f": "float", "i": "int", "ui": "uint"}


@dataclass(frozen=True, eq=False)
class Module:
    """A checked module for one platform and one set of input types."""

    code: bytes
    results: tuple[Type, ...]

    def __call__(self, *inputs: Any) -> Any:
        """Use it while JAX traces."""
        return _call.bind(*inputs, module=self)


@functools.lru_cache(maxsize=64)
def load(artifact: bytes, platform_index: int | None, inputs: tuple[Type, ...], allow_tf32: bool) -> Module:
    """`platform_index` is for a module that was exported for several platforms."""
    with mlir.make_ir_context() as context, ir.Location.unknown():
        try:
            module = stablehlo.deserialize_portable_artifact(context, artifact)
        except (ValueError, ir.MLIRError) as error:
            raise errors.InvalidArgumentError(
                f"the StableHLO module is damaged, or newer than JAX {jax.__version__}: {error}"
            ) from None
        _check(module)
        if not allow_tf32:
            _ask_for_full_products(module)
        try:
            _give_sizes(module, platform_index, inputs)
            module.operation.verify()
            code = refine_polymorphic_shapes(
                mlir.module_to_bytecode(module),
                enable_shape_assertions=True,
                validate_static_shapes=True,
                enable_shardy=True,
            )
        except (ValueError, KeyError, RuntimeError, ir.MLIRError) as error:
            raise errors.InvalidArgumentError(f"the StableHLO module cannot take these inputs: {error}") from None
        results = ir.SymbolTable((refined := ir.Module.parse(code)).operation)["main"].type.results
        return Module(mlir.module_to_bytecode(refined), tuple(map(_type_of, results)))


def _operations(operation: Any) -> Iterator[Any]:
    stack = [operation]
    while stack:
        yield (current := stack.pop())
        stack += [inner.operation for region in current.regions for block in region for inner in block]


def _check(module: Any) -> None:
    refused = set()
    for operation in _operations(module.operation):
        if operation.name == "stablehlo.custom_call":
            refused |= {ir.StringAttr(operation.attributes["call_target_name"]).value} - _KNOWN_CALLS
        elif operation.name in _HOST_OPS or operation.name.partition(".")[0] not in _DIALECTS:
            refused.add(operation.name)
    if refused:
        raise errors.UnimplementedError(
            f"the StableHLO module holds {errors.choices(sorted(refused))}, which would call the host or native code"
        )


def _ask_for_full_products(module: Any) -> None:
    """A product that names its own precision or algorithm keeps it."""
    default, highest = (stablehlo.PrecisionAttr.get(name) for name in ("DEFAULT", "HIGHEST"))
    for operation in _operations(module.operation):
        attributes = operation.attributes
        if operation.name in _PRODUCTS and "algorithm" not in attributes:
            stated = attributes["precision_config"] if "precision_config" in attributes else ()  # noqa: SIM401
            if all(precision == default for precision in stated):
                attributes["precision_config"] = ir.ArrayAttr.get([highest, highest])


def _give_sizes(module: Any, platform_index: int | None, inputs: Sequence[Type]) -> None:
    """Puts a `main` with these input types in front of the module's own."""
    symbols = ir.SymbolTable(module.operation)
    inner = symbols["main"]
    symbols.set_symbol_name(inner, "tensorlet_main")
    symbols.set_visibility(inner, "private")
    types = [ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(dtype)) for shape, dtype in inputs]
    declared = list(inner.type.inputs)
    with ir.InsertionPoint(module.body):
        main = func.FuncOp("main", (types, inner.type.results))
    with ir.InsertionPoint(main.add_entry_block()):
        values = list(main.arguments)
        if platform_index is not None and declared:
            values.insert(0, mlir.ir_constant(np.array(platform_index, _dtype_of(declared[0]))))
        if [_dtype_of(value.type) for value in values] != list(map(_dtype_of, declared)):
            raise ValueError(f"it takes {', '.join(map(str, declared))}")
        arguments = [v if v.type == t else stablehlo.convert(t, v) for v, t in zip(values, declared, strict=True)]
        func.ReturnOp(func.CallOp(inner, arguments).results)


def _dtype_of(tensor_type: Any) -> np.dtype[Any]:
    name = str(ir.RankedTensorType(tensor_type).element_type)
    kind = name.rstrip("0123456789")
    return np.dtype(_DTYPES[name] if name in _DTYPES else _KINDS[kind] + name.removeprefix(kind))


def _type_of(tensor_type: Any) -> Type:
    return tuple(ir.RankedTensorType(tensor_type).shape), _dtype_of(tensor_type)


def _lower_call(context: Any, *inputs: Any, module: Module) -> Any:
    outer = context.module_context
    inner = ir.Module.parse(module.code)
    results = ir.SymbolTable(inner.operation)["main"].type.results
    name = mlir.merge_mlir_modules(outer.module, "exported", inner, dst_symtab=outer.symbol_table)
    return func.CallOp(results, ir.FlatSymbolRefAttr.get(name), list(inputs)).results


_call = jax.extend.core.Primitive("tensorlet_call_module")
_call.multiple_results = True
_call.def_abstract_eval(lambda *inputs, module: [jax.core.ShapedArray(*result) for result in module.results])
mlir.register_lowering(_call, _lower_call)
