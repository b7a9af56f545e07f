"""The eager context: the mode of `apply` that places each op on a device and runs it."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from tensorlet import proto
from tensorlet.compiler import Options
from tensorlet.core import apply, device_names, errors, registry
from tensorlet.core.apply import Mode, state
from tensorlet.core.cancellation import CancellationManager, Step, current_step
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import Services
from tensorlet.core.ir import Node
from tensorlet.core.registry import Kind, Op
from tensorlet.core.replay import check_arguments
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import LOCAL_CPU, HostTensor, Tensor
from tensorlet.formats.graph.library import call_attrs
from tensorlet.formats.graph.messages import as_message
from tensorlet.runtime import copies
from tensorlet.runtime.copies import CopyPolicy
from tensorlet.runtime.custom import CustomAdapter, CustomDevice, CustomTensor
from tensorlet.runtime.devices import CpuDevice, Device, Pipeline
from tensorlet.runtime.executor import Executor, PendingTensor, Work, ready
from tensorlet.runtime.multi_device import MultiDeviceRunner
from tensorlet.runtime.placement import DeviceSet
from tensorlet.runtime.registered import RegisteredFunctions

_MAX_CPU_DEVICES = 1024

SERVICES: dict[type, Callable[[], Any]] = {}
"""Higher layers add to it. A context makes each on first use, for the `Environment.services` of all its devices."""


class Cluster(Protocol):
    """A context's link to other tasks, which the `distributed` layer provides."""

    def connect(self, *args: Any, **options: Any) -> None: ...
    def update(self, *args: Any, **options: Any) -> None: ...
    def is_alive(self, task: str) -> bool: ...
    def pack(self, tensors: Sequence[Tensor]) -> Tensor: ...
    def close(self) -> None: ...


_cluster_factories: list[Callable[["Context"], Cluster]] = []


def set_cluster_factory(create: Callable[["Context"], Cluster]) -> None:
    """`create` is called when a context first needs its cluster, so it can import gRPC then."""
    _cluster_factories[:] = [create]


class _Overrides(threading.local):
    executor: Executor | None = None
    copy_policy: CopyPolicy | None = None


class Context(Mode):
    """An eager context: devices, executors and registered functions. `with` enters it, and closes it at the end.

    Programs need none of their own: a default context, which places softly, exists from the first op on.
    `config` is a ConfigProto or its bytes, and gives the number of CPU devices and threads, and soft placement.
    """

    is_eager = True

    def __init__(
        self,
        *,
        cpu_devices: int | None = None,
        asynchronous: bool = False,
        copy_policy: CopyPolicy = "silent",
        soft_placement: bool | None = None,
        backend: str = "auto",
        threads: int | None = None,
        config: Any = None,
    ) -> None:
        settings = as_message(proto.ConfigProto, b"" if config is None else config)
        count = settings.device_count.get("CPU", 1) if cpu_devices is None else cpu_devices
        if not isinstance(count, int) or not 1 <= count <= _MAX_CPU_DEVICES:
            raise errors.InvalidArgumentError(f"a context has 1 to {_MAX_CPU_DEVICES} CPU devices, not {count!r}")
        options = Options(backend, settings.intra_op_parallelism_threads or None if threads is None else threads)
        cpus = [CpuDevice(f"{LOCAL_CPU[:-1]}{number}", options) for number in range(count)]
        self.services = Services(SERVICES)
        """What the kernels of all its devices share."""
        for cpu in cpus:
            cpu.env.services.parent = self.services
        soft = settings.allow_soft_placement if soft_placement is None else soft_placement
        self.functions = RegisteredFunctions()
        self.device_set = DeviceSet(cpus, soft_placement=soft)
        self._multi_device = MultiDeviceRunner(self.device_set)
        self._copy_policy = copies.checked_policy(copy_policy)
        self._executor = Executor(asynchronous=asynchronous)
        self._executors = weakref.WeakSet([self._executor])
        self._may_queue = asynchronous  # Until one of its executors is async, an op need not look up its thread's.
        self._overrides = _Overrides()
        self._lock = threading.RLock()
        self._link: Cluster | None = None
        self._scopes: list[contextlib.AbstractContextManager[Any]] = []
        self.is_closed = False

    @property
    def devices(self) -> list[str]:
        """The full names of its devices."""
        if not self.is_closed:
            self.device_set.add_gpus()
        return [device.name for device in self.device_set]

    @property
    def executor(self) -> Executor:
        """The executor of the calling thread. Setting it affects no other thread."""
        return self._overrides.executor or self._executor

    @executor.setter
    def executor(self, executor: Executor) -> None:
        self._admit(executor)
        self._overrides.executor = executor

    @property
    def copy_policy(self) -> CopyPolicy:
        """What the calling thread's ops do with an input on another device. Setting it affects no other thread."""
        return self._overrides.copy_policy or self._copy_policy

    @copy_policy.setter
    def copy_policy(self, policy: CopyPolicy) -> None:
        self._overrides.copy_policy = copies.checked_policy(policy)

    @contextlib.contextmanager
    def as_default(self) -> Iterator["Context"]:
        """Makes it the calling thread's context, without closing it afterwards."""
        outer, _current.context = _current.context, self
        try:
            with apply.using(self, state.recorders if apply.current_mode().is_eager else ()):
                yield self
        finally:
            _current.context = outer

    def use_executor(self, executor: Executor) -> contextlib.AbstractContextManager[None]:
        """Gives the calling thread its own executor inside `with`."""
        self._admit(executor)
        return self._override("executor", executor)

    def _admit(self, executor: Executor) -> None:
        with self._lock:
            self._executors.add(executor)
            self._may_queue |= executor.asynchronous

    def use_copy_policy(self, policy: CopyPolicy) -> contextlib.AbstractContextManager[None]:
        """Gives the calling thread its own copy policy inside `with`."""
        return self._override("copy_policy", copies.checked_policy(policy))

    @contextlib.contextmanager
    def _override(self, setting: str, value: Any) -> Iterator[None]:
        outer = getattr(self._overrides, setting)
        setattr(self._overrides, setting, value)
        try:
            yield
        finally:
            setattr(self._overrides, setting, outer)

    def run(
        self,
        name: str,
        inputs: Sequence[Any] = (),
        attrs: Mapping[str, Any] | None = None,
        *,
        cancellation: CancellationManager | None = None,
        timeout: float | None = None,
    ) -> list[Tensor]:
        """Runs an op or a registered function by name, and gives its flat outputs."""
        with self.as_default(), Step(timeout, cancellation):
            return apply.emit(*self.bind_op(name, inputs, attrs))

    def bind_op(
        self, name: str, inputs: Sequence[Any], attrs: Mapping[str, Any] | None
    ) -> tuple[Op, list[Tensor], Attrs]:
        if (op := registry.find(name)) is not None:
            return op, *apply.bind(op, inputs, dict(attrs or {}))
        function = self.functions.get(name)
        if attrs:
            raise errors.InvalidArgumentError(f"function {name!r} takes no attribute {errors.choices(attrs)}")
        expected = [param.fact.dtype for param in function.params] + [None] * len(inputs)
        tensors = list(map(apply.convert, inputs, expected))
        check_arguments(function, tensors)
        return registry.lookup("StatefulPartitionedCall"), tensors, call_attrs(function)

    def copy(self, tensor: Any, device: str) -> Tensor:
        """The tensor on another device, whatever the copy policy."""
        self.check_open()
        with self.as_default():
            original, target = apply.convert(tensor), self.device_set.find(device)
            if self.device_set.holder(original) is target:
                return original
            if isinstance(target, CustomAdapter):
                copied = target.copy_in(original)
            else:
                source = copies.physical(original)
                [copied] = self._perform(target, [source], [source.dtype], functools.partial(self._copy, target))
            for recorder in state.recorders:
                recorder.record(registry.lookup("Identity"), [original], {"T": original.dtype}, [copied])
        return copied

    def _copy(self, target: Device, values: list[Tensor], runner: Device | Pipeline) -> list[Tensor]:
        source = self.device_set.holder(values[0])
        copied = values if source is target else [source.copy_to(values[0], target)]
        if isinstance(runner, Device):
            return copied
        return runner.add(registry.lookup("Identity"), copied, {"T": copied[0].dtype}, None)  # It counts jobs by ops.

    def pack(self, tensors: Sequence[Tensor]) -> Tensor:
        """Joins handles from several devices into one. A function's node that reads it gets its own device's part."""
        for tensor in tensors:
            if isinstance(tensor, CustomTensor):
                with tensor.home.in_hook():
                    return tensor.home.hooks.pack(tensors)
        return self._cluster().pack(tensors)

    def register_device(self, device: CustomDevice, name: str) -> None:
        """Adds a custom device under a full name. The context calls its `delete` once, also if this fails."""
        try:
            self.check_open()
            if not (parsed := device_names.parse(name)).is_full:
                raise errors.InvalidArgumentError(f"a custom device needs a full name, not {name!r}")
            self.device_set.add(adapter := CustomAdapter(str(parsed), device, self))
        except errors.OpError:
            device.delete()
            raise
        adapter.attach()

    def connect(self, cluster: Any, **options: Any) -> None:
        """Joins a cluster such as `{"worker": ["127.0.0.1:2222"]}`, and lists the devices of its tasks."""
        self._cluster().connect(cluster, **options)

    def update(self, cluster: Any, **options: Any) -> None:
        """Adds, removes or replaces tasks of the connected cluster."""
        self._cluster().update(cluster, **options)

    def is_alive(self, task: str) -> bool:
        """Whether a task such as `/job:worker/task:0` is serving."""
        return self._cluster().is_alive(task)

    def _cluster(self) -> Cluster:
        with self._lock:
            self.check_open()
            if self._link is None:
                if not _cluster_factories:
                    raise errors.UnimplementedError("no support for clusters has been loaded")
                self._link = _cluster_factories[0](self)
            return self._link

    def wait(self) -> None:
        """Waits for every executor that has been used with this context, and raises the first error."""
        with self._lock:
            executors = [self.executor, *self._executors]
        failures = []
        for executor in executors:
            try:
                executor.wait()
            except errors.OpError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def clear_caches(self) -> None:
        """Forgets the kernels that it has prepared. Registered functions stay."""
        for cpu in self.device_set.cpus:
            cpu.clear_caches()

    def close(self) -> None:
        """Ends its threads and connections. Tensors and variables in host memory stay usable in other contexts."""
        with self._lock:
            if self.is_closed:
                return
            self.is_closed = True
        with contextlib.ExitStack() as steps:  # In reverse order. Devices go first, as that releases blocked ops.
            steps.callback(self._executor.close)
            if self._link is not None:
                steps.callback(self._link.close)
            for device in self.device_set:
                if not isinstance(device, CpuDevice):
                    steps.callback(self.device_set.remove, device)

    def __enter__(self) -> "Context":
        self.check_open()
        self._scopes.append(self.as_default())
        self._scopes[-1].__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._scopes.pop().__exit__(None, None, None)
        if not self._scopes:
            self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' if self.is_closed else ''}Context with {errors.choices(self.devices)}>"

    def check_open(self) -> None:
        if self.is_closed:
            raise errors.FailedPreconditionError("the context is closed")

    def make_constant(self, value: Array, dtype: DType) -> Tensor:
        if state.device:
            return self.device_set.find(state.device, soft=self.device_set.soft_placement).constant(value, dtype)
        return HostTensor(value, dtype, self.device_set.host.name)

    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        self.check_open()
        current_step().check()
        devices = self.device_set
        if not (state.device or op.function_attrs or (self._may_queue and self.executor.asynchronous)):
            host = devices.host
            arrays = [t.array for t in inputs if type(t) is HostTensor and t.device_name == host.name]
            if len(arrays) == len(inputs):
                return host.run(op, arrays, attrs, origin)
        # Only packing may take inputs from several custom devices: those that are nested in its own.
        target = devices.place(state.device, () if op.kind is Kind.PACK and state.device else inputs)
        if isinstance(target, CustomAdapter):
            return target.execute(op, inputs, attrs, origin)
        handles = [copies.physical(tensor) for tensor in inputs]
        if op.function_attrs and self._multi_device.is_needed(op, handles, attrs, target):
            return self._run_across_devices(op, handles, attrs, target)
        if self.copy_policy != "silent":
            copies.enforce(self.copy_policy, devices, op, handles, target)

        def work(values: list[Tensor], runner: Device | Pipeline) -> list[Tensor]:
            current_step().check()
            local = [copies.mirror(devices, *pair, target) for pair in zip(handles, values, strict=True)]
            return (runner.execute if isinstance(runner, Device) else runner.add)(op, local, attrs, origin)

        return self._perform(target, handles, op.signature.output_dtypes(attrs), work)

    def _run_across_devices(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, home: Device) -> list[Tensor]:
        """As one job of the host, it starts when all that was queued before it has ended, on whatever task."""
        runner, dtypes = self._multi_device, op.signature.output_dtypes(attrs)
        homes = runner.output_devices(op, inputs, attrs, home) if self.executor.asynchronous else []
        outputs = self._perform(self.device_set.host, inputs, dtypes, lambda xs, _: runner.run(op, xs, attrs, home))
        for output, device in zip(outputs, homes, strict=False):
            if isinstance(output, PendingTensor):
                output.expect_on(device)
        return outputs

    def _perform(self, target: Device, inputs: Sequence[Tensor], dtypes: Sequence[DType], work: Work) -> list[Tensor]:
        executor = self.executor
        if executor.asynchronous:
            return executor.submit(target, inputs, dtypes, work)
        return work([ready(tensor) for tensor in inputs], target)

    def runs_at_once(self) -> bool:
        """Whether an op would run now, with no tape to see it and no policy to mind its copies."""
        overrides = self._overrides
        if state.recorders or self.is_closed or (overrides.executor or self._executor).asynchronous:
            return False
        return (overrides.copy_policy or self._copy_policy) == "silent"

    def plain_host(self) -> str | None:
        if state.recorders or state.device or self.is_closed:
            return None
        return None if self._may_queue and self.executor.asynchronous else self.device_set.host.name


class _Current(threading.local):
    context: Context | None = None


_current = _Current()
_default_lock = threading.Lock()
_default: list[Context] = []
_default_options: dict[str, Any] = {"soft_placement": True}


def default_context() -> Context:
    if not _default:
        with _default_lock:
            _default[:] = _default or [Context(**_default_options)]
    return _default[0]


def reconfigure_default(**options: Any) -> None:
    """Replaces the default context with one that has these options too. Tensors and variables stay usable."""
    with _default_lock:
        _default[:] = [Context(**{**_default_options, **options})]
        _default_options.update(options)
    apply.default_mode.cache_clear()


def current_context() -> Context:
    """The calling thread's context, also while it traces a function or builds a graph."""
    mode = state.mode
    return mode if isinstance(mode, Context) else _current.context or default_context()


apply.set_default_mode(default_context)
