"""The short way for arithmetic on host tensors, where the cost of dispatch would dwarf that of the work."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from tensorlet.core import apply, kernels, registry
from tensorlet.core.apply import default_mode, state
from tensorlet.core.arithmetic import QUIET, run_flushed
from tensorlet.core.dtypes import DType
from tensorlet.core.limits import TENSOR_BYTES
from tensorlet.core.tensor import HostTensor

_NUMBERS = (float, int)
# NumPy's arithmetic is as quick as one thread can be. Past this, the general way's threads repay its dispatch.
_MAX_ELEMENTS = 1 << 17


def pointwise_binary(name: str, general: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Behaves as `general`, which must apply the named op when it is given two float tensors of one dtype."""
    prepared: dict[DType, tuple[Callable[..., Any], DType]] = {}

    def prepare(x: HostTensor) -> tuple[Callable[..., Any], DType]:
        op = registry.lookup(name)
        attrs = apply.bind(op, (x, x), {})[1]
        kernel = kernels.bind_raw(op, attrs, kernels.interpreting_environment())
        return prepared.setdefault(x.dtype, (kernel, op.signature.output_dtypes(attrs)[0]))

    def with_others(x: Any, y: Any) -> Any:
        if type(y) in _NUMBERS and type(x) is HostTensor and x.dtype.is_floating:
            return operator(x, apply.convert(y, x.dtype))
        if type(x) in _NUMBERS and type(y) is HostTensor and y.dtype.is_floating:
            return operator(apply.convert(x, y.dtype), y)
        return general(x, y)

    def operator(x: Any, y: Any) -> Any:
        if type(x) is not HostTensor or type(y) is not HostTensor:
            return with_others(x, y)
        a, b, host = x.array, y.array, x.device_name
        # `current_mode` and `run_pointwise` are spelled out below, which saves two frames.
        if (
            x.dtype is y.dtype
            and x.dtype.is_floating
            and host == y.device_name
            and (m := a.size) + (n := b.size) < _MAX_ELEMENTS
            and m * n * 8 <= TENSOR_BYTES.value  # However they broadcast.
            and host == (state.mode or default_mode()).plain_host()
        ):
            try:
                kernel, dtype = prepared[x.dtype]
            except KeyError:
                kernel, dtype = prepare(x)
            try:
                result = QUIET.copy().run(run_flushed, kernel, a, b)
                return HostTensor(result if type(result) is ndarray else np.asarray(result), dtype, host)
            except kernels.KERNEL_ERRORS:
                pass  # The general way explains it.
        return general(x, y)

    return operator
