"""Back ends: engines that run the regions of a plan. Each is imported when it is first chosen."""

import importlib

from tensorlet.compiler.backends.backend import Backend, EngineError
from tensorlet.compiler.options import Options
from tensorlet.core import errors

__all__ = ["Backend", "EngineError", "choose"]

_PACKAGES = {"auto": "onnx", "onnxruntime": "onnx", "xnnpack": "xnnpack", "xla": "xla"}


def choose(options: Options) -> Backend | None:
    """The engine for these options. None stands for NumPy alone."""
    if options.backend == "numpy":
        return None
    try:
        module = importlib.import_module(f"{__name__}.{_PACKAGES[options.backend]}")
    except ModuleNotFoundError as error:
        raise errors.UnimplementedError(
            f"the {options.backend} back end needs {error.name}: pip install 'tensorlet[{options.backend}]'"
        ) from None
    return module.BACKEND  # type: ignore[no-any-return]
