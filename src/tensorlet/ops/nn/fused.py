"""The fused ops that TensorFlow's graph optimiser puts into the graphs that it sends to workers."""

from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.core import errors, registry
from tensorlet.core.apply import raw
from tensorlet.core.registry import Tag, composite
from tensorlet.core.tensor import Tensor
from tensorlet.ops.nn.precision import cast

_EPILOGUE = "num_args: int >= 0; fused_ops: list(string) = []; epsilon: float = 0.0001; leakyrelu_alpha: float = 0.2"
_STEPS = "strides: list(int); dilations: list(int) = [1, 1, 1, 1]"
_ARGUMENT_COUNTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4}
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(raw, name) for name in ("Identity", "Relu", "Relu6", "Elu", "Tanh", "Sigmoid")},
    "_MklSwish": lambda x: x * raw.Sigmoid(x),
    "_MklFusedMish": lambda x: x * raw.Tanh(raw.Softplus(x)),
    "GeluExact": lambda x: 0.5 * x * (1 + raw.Erf(x * 0.7071067811865476)),
    "GeluApproximate": lambda x: 0.5 * x * (1 + raw.Tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))),
}


def _finish(
    x: Any, args: Sequence[Tensor], fused_ops: Sequence[str], epsilon: float, alpha: float, data_format: str = "NHWC"
) -> Any:
    """Applies the fused ops in turn. Each takes its extra inputs from the front of `args`."""
    if unknown := set(fused_ops) - {"LeakyRelu", *_ARGUMENT_COUNTS, *_ACTIVATIONS}:
        raise errors.UnimplementedError(f"the fusion of {errors.choices(sorted(unknown))} is not supported")
    needed = sum(_ARGUMENT_COUNTS.get(name, 0) for name in fused_ops)
    if not fused_ops or len(args) != needed:
        raise errors.InvalidArgumentError(f"fused_ops {list(fused_ops)} do not go with {len(args)} extra inputs")
    rest = (cast(arg, x.dtype) for arg in args)
    for name in fused_ops:
        match name:
            case "BiasAdd":
                x = raw.BiasAdd(x, next(rest), data_format=data_format)
            case "Add":
                x = x + next(rest)
            case "FusedBatchNorm":
                vectors = [next(rest) for _ in range(4)]
                shape = [-1, 1, 1] if data_format == "NCHW" else [-1]
                scale, offset, mean, variance = (raw.Reshape(vector, shape) for vector in vectors)
                x = (x - mean) * (raw.Rsqrt(variance + epsilon) * scale) + offset
            case "LeakyRelu":
                x = raw.LeakyRelu(x, alpha=alpha)
            case _:
                x = _ACTIVATIONS[name](x)
    return x


@composite(
    "_FusedMatMul(a: T, b: T, args: num_args * T) -> (product: T)",
    f"transpose_a: bool = False; transpose_b: bool = False; T: float32|bfloat16|float16; {_EPILOGUE}",
)
def _fused_matmul(
    a: Tensor,
    b: Tensor,
    args: list[Tensor],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: Sequence[str],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Any:
    product = raw.MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return _finish(product, args, fused_ops, epsilon, leakyrelu_alpha)


def _fused_convolution(convolve: Callable[..., Any]) -> Callable[..., Any]:
    def rule(
        x: Tensor,
        weights: Tensor,
        args: list[Tensor],
        host_args: Sequence[Tensor] = (),
        *,
        strides: Sequence[int],
        padding: str,
        data_format: str,
        dilations: Sequence[int],
        fused_ops: Sequence[str],
        epsilon: float,
        leakyrelu_alpha: float,
        explicit_paddings: Sequence[int] = (),
        filter_format: str = "HWIO",
    ) -> Any:
        if host_args or filter_format != "HWIO" or data_format == "NCHW_VECT_C" or not x.dtype.is_floating:
            raise errors.UnimplementedError("the quantised and vectorised forms of fused convolution are not supported")
        y = convolve(
            x,
            weights,
            strides=strides,
            padding=padding,
            explicit_paddings=explicit_paddings,
            data_format=data_format,
            dilations=dilations,
        )
        return _finish(y, args, fused_ops, epsilon, leakyrelu_alpha, data_format)

    return rule


composite(
    "_FusedConv2D(input: T, filter: T, args: TArgs, host_args: num_host_args * float32) -> (output: T)",
    f"T: float32|float64|int8|float16|qint8; TArgs: list(type) >= 1; num_host_args: int >= 0 = 0; {_STEPS}; "
    "padding: 'SAME'|'VALID'|'EXPLICIT'; explicit_paddings: list(int) = []; "
    "data_format: 'NHWC'|'NCHW'|'NCHW_VECT_C' = 'NHWC'; filter_format: 'HWIO'|'OIHW'|'OIHW_VECT_I' = 'HWIO'; "
    f"use_cudnn_on_gpu: bool = True; {_EPILOGUE}",
    ignores="use_cudnn_on_gpu num_args",
)(_fused_convolution(raw.Conv2D))
composite(
    "_FusedDepthwiseConv2dNative(input: T, filter: T, args: num_args * T) -> (output: T)",
    f"T: floats; {_STEPS}; padding: 'SAME'|'VALID'; data_format: 'NHWC'|'NCHW' = 'NHWC'; {_EPILOGUE}",
)(_fused_convolution(raw.DepthwiseConv2dNative))


@composite(
    "_FusedBatchNormEx(x: T, scale: U, offset: U, mean: U, variance: U, side_input: num_side_inputs * T)"
    " -> (y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U)",
    "T: float32|bfloat16|float16; U: float32; epsilon: float = 0.0001; exponential_avg_factor: float = 1; "
    "num_side_inputs: int >= 0 = 0; activation_mode: string = 'Identity'; data_format: 'NHWC'|'NCHW' = 'NHWC'; "
    "is_training: bool = True",
)
def _fused_batch_norm(
    *inputs: Any,
    epsilon: float,
    exponential_avg_factor: float,
    activation_mode: str,
    data_format: str,
    is_training: bool,
) -> tuple[Any, ...]:
    y, *statistics = raw.FusedBatchNormV3(
        *inputs[:5],
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    return _finish(y, inputs[5], ["Add"] * len(inputs[5]) + [activation_mode], epsilon, alpha=0.2), *statistics


@composite("_UnaryOpsComposition(x: T) -> (y: T)", "T: float32|float16|float64; op_names: list(string)")
def _unary_composition(x: Tensor, *, op_names: Sequence[str]) -> Any:
    for name in op_names:
        if not registry.lookup(name).tags & Tag.POINTWISE:
            raise errors.InvalidArgumentError(f"{name} does not work element by element")
        x = getattr(raw, name)(x)
    return x
