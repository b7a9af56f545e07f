"""What the commands that call a model share: which model to load, how, and which of its functions to call."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import click
import numpy as np

from tensorlet.cli import inputs, media
from tensorlet.compiler import BACKENDS, CompiledFunction
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import device
from tensorlet.core.composites import describe
from tensorlet.core.dtypes import Array
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import to_array
from tensorlet.loading import open_stored
from tensorlet.model import endpoints, samples
from tensorlet.model.features import example_features
from tensorlet.model.loading import Model, stored_model
from tensorlet.model.signatures import Signature
from tensorlet.model.stored_model import StoredModel
from tensorlet.runtime.borrowing import owned
from tensorlet.runtime.context import Context, current_context
from tensorlet.scoring.media import Media

_DEFAULT_SIGNATURE = "serving_default"

_PARAMETERS = [
    click.argument("path", metavar="MODEL"),
    click.argument("arguments", metavar="[INPUT]...", nargs=-1),
    click.option("-i", "--input", "--feed", "feeds", metavar="INPUT", multiple=True, help="An INPUT, as an option."),
    click.option("-s", "--signature", metavar="NAME", help="The signature, if not the only one or serving_default."),
    click.option("--fetch", "fetches", metavar="NAME", multiple=True, help="An output or a tensor to get. Repeatable."),
    click.option("--tags", metavar="TAG,...", help="Which graph of a SavedModel that holds several."),
    click.option("--checkpoint", metavar="PREFIX", help="Weights to restore in place of the model's own."),
    click.option("--backend", type=click.Choice(BACKENDS), default="auto", help="The engine; NumPy does the rest."),
    click.option("--device", metavar="NAME", help="Where to run, such as GPU:0."),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="The most threads; by default one per core."),
    click.option("--timeout", type=float, metavar="SECONDS", help="Stop a call that takes longer."),
    click.option("--allow-files", is_flag=True, help="Let the model's ops read and write any file."),
    *media.OPTIONS,
]


@dataclasses.dataclass(frozen=True)
class Invocation:
    """A function of a loaded model, with the values to give it."""

    label: str
    function: Signature
    values: dict[str, Any]
    fetches: Sequence[str] = ()
    """The outputs that are wanted, if not all."""
    made_up: Sequence[str] = ()

    def __call__(self) -> dict[str, Any]:
        outputs = self.function(self.values)
        return {name: outputs[name] for name in self.fetches} if self.fetches else outputs

    def describe_values(self) -> dict[str, str]:
        """The dtype of each input, with the shape that it has in this call."""
        specs = dict(self.function.structured_input_signature[1])
        for name, spec in specs.items():
            if name in self.values and isinstance(spec, TensorSpec):
                specs[name] = TensorSpec(to_array(self.values[name], spec.dtype)[0].shape, spec.dtype)
        return {name: describe(spec) for name, spec in specs.items()}

    def compiled(self) -> tuple[CompiledFunction, list[Array]]:
        """The compiled function and its flat arguments."""
        compiled = self.function.bound_call.compile(current_context().device_set.host.env)
        return compiled, [np.asarray(argument) for argument in owned(self.function.match([self.values], {}))]


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments and options that say which model to load and how to call it."""

    path: str
    arguments: Sequence[str]
    feeds: Sequence[str]
    signature: str | None
    fetches: Sequence[str]
    tags: Sequence[str] | None
    checkpoint: str | None
    backend: str
    device: str | None
    threads: int | None
    timeout: float | None
    allow_files: bool
    media: Media

    @contextlib.contextmanager
    def device_scope(self) -> Iterator[None]:
        """The scope of `--device`. A missing device is an error, where the default context would use the CPU."""
        if self.device is None:
            yield
            return
        with Context(soft_placement=False, backend=self.backend, threads=self.threads), device(self.device):
            yield

    def open(self, *, graph_only: bool = False) -> StoredModel:
        options = {name: getattr(self, name) for name in ("checkpoint", "backend", "threads", "timeout", "allow_files")}
        return open_stored(self.path, self.tags, graph_only=graph_only, **options)

    def load(self) -> Model:
        stored = self.open()
        stored.initialize()
        return Model(stored)

    def read_inputs(self, model: Model) -> dict[str, Any]:
        signatures = stored_model(model).meta_graph.signature_def.values()
        names = {name for signature in signatures for name in signature.inputs}
        return inputs.read([*self.arguments, *self.feeds], names or stored_model(model).graph.definitions)

    def call(
        self, model: Model, given: Mapping[str, Any], sizes: samples.Sizes | None = None, also_fed: Iterable[str] = ()
    ) -> Invocation:
        """The chosen function with its inputs. With `sizes`, those that are not given are made up.

        A graph is also cut at those of `also_fed` that name its tensors.
        """
        shapes = sizes.shapes if sizes else {}
        name = self.signature_name(model)
        if name is None:
            nodes = stored_model(model).graph.definitions
            tensors = [name for name in also_fed if name.partition(":")[0] in nodes]
            ends = self.feeds_and_fetches(stored_model(model), [*given, *shapes, *tensors])
            label, function, fetches = "the graph", model.prune(*ends), []
        else:
            label, function, fetches = f"signature {name!r}", model.signatures[name], list(self.fetches)
            _require(label, "output", fetches, function.structured_outputs)
        specs = function.structured_input_signature[1]
        has_strings = any(spec.dtype is dtypes.string for spec in specs.values())
        features = example_features(function) if has_strings else {}
        values = inputs.interpret(inputs.name_sole_input(given, specs, features), specs, features, self.media)
        absent = {key: spec for key, spec in specs.items() if key not in values} if sizes else {}
        if sizes:
            sizes = dataclasses.replace(sizes, shapes=inputs.name_sole_input(shapes, absent))
            _require(label, "made-up input", sizes.shapes, absent)
            values |= samples.generate(absent, sizes, function.bound_call.function)
        return Invocation(label, function, values, fetches, list(absent))

    def signature_name(self, model: Model) -> str | None:
        """The signature to call, or None if the graph is to be pruned to named tensors."""
        names = list(model.signatures)
        if self.signature is not None:
            return self.signature
        if not names:
            return None
        default = names[0] if len(names) == 1 else _DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in names else None
        outputs = model.signatures[default].structured_outputs if default else {}
        nodes = stored_model(model).graph.definitions
        if any(fetch not in outputs and fetch.partition(":")[0] in nodes for fetch in self.fetches):
            return None
        if default is None:
            raise errors.InvalidArgumentError(f"choose a --signature from {errors.choices(names)}")
        return default

    def feeds_and_fetches(self, stored: StoredModel, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """The tensors to prune the graph to. The feeds are `names` and any other placeholder that is needed."""
        fetches = list(self.fetches) or endpoints.sinks(stored)
        # The sinks of a graph that was saved in training are its losses and updates.
        if not self.fetches and (not fetches or stored.file.kind != "graph_def"):
            unread = errors.choices(fetches, limit=8)
            raise errors.InvalidArgumentError(
                f"the model has no signature, so name the tensors to --fetch. Those that nothing reads are {unread}"
            )
        fed = [name for name in dict.fromkeys(names) if name != inputs.UNNAMED]
        return [*fed, *endpoints.placeholders(stored, fetches, fed)], fetches


def _require(label: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise errors.NotFoundError(f"{label} has no {kind} {errors.choices(unknown)}; it has {errors.choices(known)}")


def model_parameters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared arguments and options to a command, which gets them as one `Request`."""

    @functools.wraps(command)
    def with_request(**options: Any) -> None:
        own = {field.name: options.pop(field.name) for field in dataclasses.fields(Request) if field.name in options}
        own["tags"] = None if own["tags"] is None else _split([own["tags"]])
        own["fetches"] = _split(own["fetches"])
        own["media"] = Media(**{field.name: options.pop(field.name) for field in dataclasses.fields(Media)})
        command(Request(**own), **options)

    for parameter in reversed(_PARAMETERS):
        with_request = parameter(with_request)
    return with_request


def _split(lists: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for names in lists for name in names.split(",") if name.strip()))
