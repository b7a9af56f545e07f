"""`TFE_Context`: its options, its settings and its functions."""

import weakref
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from tensorlet import proto
from tensorlet.capi import devices, host
from tensorlet.capi.functions import CFunction
from tensorlet.core import errors
from tensorlet.core.concurrency import BoundedCache
from tensorlet.core.dtypes import DType
from tensorlet.core.environment import FilePolicy
from tensorlet.core.ir import Function
from tensorlet.core.registry import Op, Tag
from tensorlet.core.signature import Attrs
from tensorlet.formats.graph.messages import as_message
from tensorlet.runtime.context import Context
from tensorlet.runtime.copies import CopyPolicy

_POLICIES: tuple[CopyPolicy, ...] = ("explicit", "warn", "silent", "silent_for_int32")
"""In the order of `TFE_ContextDevicePlacementPolicy`."""
_MAX_BINDINGS = 4096


class Binding(NamedTuple):
    """What the name and the attributes of an eager op come to."""

    op: Op
    attrs: Attrs
    input_dtypes: list[DType]
    output_count: int
    may_keep_inputs: bool


class CContext(Context):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.bindings = BoundedCache[Hashable, Binding](_MAX_BINDINGS)
        self.references = weakref.WeakKeyDictionary[Function, proto.NameAttrList]()
        """How the client named each function that `function` gave."""
        self.logs_placement = False
        self.lists_calls = False
        self.called: dict[str, proto.FunctionDef] = {}
        """The functions for the next RunMetadata."""

    def function(self, name: str, attrs: Mapping[str, proto.AttrValue]) -> Function:
        """A registered function. Unlike a single op it is a model's code, so by default it reaches no files."""
        function = self.functions.get(name, attrs)
        if function.tags & Tag.FILES and not host.is_enabled(host.ALLOW_FILES):
            from tensorlet.model.trust import confine

            function = confine(function, FilePolicy())
        self.references[function] = proto.NameAttrList(name=name, attr=attrs)
        return function


Options = dict[str, Any]


def _policy(number: int) -> CopyPolicy:
    if not 0 <= number < len(_POLICIES):
        raise errors.InvalidArgumentError(f"{number} is not a TFE_ContextDevicePlacementPolicy")
    return _POLICIES[number]


def TFE_NewContextOptions() -> Options:
    return {}


def TFE_ContextOptionsSetConfig(options: Options, serialized: bytes) -> None:
    options["config"] = as_message(proto.ConfigProto, serialized)


def TFE_ContextOptionsSetAsync(options: Options, enable: bool) -> None:
    options["asynchronous"] = enable


def TFE_ContextOptionsSetDevicePlacementPolicy(options: Options, policy: int) -> None:
    options["copy_policy"] = _policy(policy)


def TFE_NewContext(options: Options) -> CContext:
    context = CContext(**options)
    context.logs_placement = "config" in options and options["config"].log_device_placement
    return context


def TFE_DeleteContext(context: CContext) -> None:
    context.close()
    TFE_ContextClearCaches(context)


def TFE_ContextListDevices(context: CContext) -> devices.DeviceList:
    return devices.device_list([name for name in context.devices if not context.device_set.is_custom(name)], context)


def TFE_HostAddressSpace(context: CContext) -> bytes:
    return str(context.device_set.task).encode()


def TFE_ContextClearCaches(context: CContext) -> None:
    context.bindings.clear()
    context.clear_caches()


def TFE_ContextSetThreadLocalDevicePlacementPolicy(context: CContext, policy: int) -> None:
    context.copy_policy = _policy(policy)


def TFE_ContextGetDevicePlacementPolicy(context: CContext) -> int:
    return _POLICIES.index(context.copy_policy)


def TFE_ContextSetSoftDevicePlacement(context: CContext, enable: bool) -> None:
    context.device_set.soft_placement = enable


def TFE_ContextSetLogDevicePlacement(context: CContext, enable: bool) -> None:
    context.logs_placement = enable


def TFE_ContextAddFunctionDef(context: CContext, serialized: bytes) -> None:
    context.functions.add(serialized)


def TFE_ContextAddFunction(context: CContext, function: CFunction) -> None:
    context.functions.add(function.definition)


def TFE_ContextRemoveFunction(context: CContext, name: str) -> None:
    context.functions.remove(name)
    context.bindings.clear()


def TFE_ContextHasFunction(context: CContext, name: str) -> bool:
    return name in context.functions


def TFE_ContextGetFunctionDef(context: CContext, name: str) -> bytes:
    return context.functions.function_def(name).SerializeToString()


def TFE_ContextGetFunction(context: CContext, name: str) -> CFunction:
    return CFunction(context.functions.function_def(name))


def TFE_ContextEnableRunMetadata(context: CContext) -> None:
    context.lists_calls = True


def TFE_ContextDisableRunMetadata(context: CContext) -> None:
    context.lists_calls, context.called = False, {}


def TFE_ContextExportRunMetadata(context: CContext) -> bytes:
    from tensorlet.proto.tools import RunMetadata

    context.executor.wait()
    called, context.called, metadata = context.called, {}, RunMetadata()
    for definition in called.values():
        metadata.function_graphs.add().pre_optimization_graph.library.function.append(definition)
    return metadata.SerializeToString()


def TFE_ContextStartStep(context: CContext) -> None:
    """A step has nothing to hold: here a tensor array or a stack goes with its last handle."""


TFE_ContextEndStep = TFE_ContextStartStep
