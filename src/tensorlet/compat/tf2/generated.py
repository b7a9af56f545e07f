"""The modules `tensorflow.python.ops.gen_*_ops`, which have each op under a name such as `mat_mul`."""

import functools
from collections.abc import Callable
from typing import Any

from tensorlet.api import raw
from tensorlet.core import registry


@functools.cache
def _op_names() -> dict[str, str]:
    return {name.lower(): name for name in registry.names() if not name.startswith("_")}


def __getattr__(name: str) -> Callable[..., Any]:
    if (op := _op_names().get(name.replace("_", "").lower())) is None or name.startswith("__"):
        raise AttributeError(name)
    function = raw.make_function(record := registry.lookup(op))
    parameters = list(raw.python_signature(record).parameters)

    def call(*args: Any, **keywords: Any) -> Any:
        return function(**dict(zip(parameters[: len(args)], args, strict=True)), **keywords)

    return call
