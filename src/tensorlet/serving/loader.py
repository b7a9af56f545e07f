"""Loads one version of a model, and makes sure that it is whole and ready before any request sees it."""

import dataclasses
import functools
from collections.abc import Callable

from tensorlet import fs
from tensorlet.compiler.cores import available_cores
from tensorlet.core import errors, logs
from tensorlet.formats.model_file import SeveralGraphsError
from tensorlet.loading import load
from tensorlet.model.loading import Model, stored_model
from tensorlet.model.stored_model import StoredModel
from tensorlet.proto import serving as pb
from tensorlet.serving import signatures, warmup
from tensorlet.serving.aliases import are_aliases
from tensorlet.serving.configs import Batching
from tensorlet.serving.servable import DEFAULT_SIGNATURE, Endpoint, Servable
from tensorlet.serving.settings import Settings

_log = logs.get_logger(__name__)


def load_servable(settings: Settings, name: str, version: int, path: str) -> Servable:
    model = _load(settings, path)
    close = functools.partial(Model.close, model)  # A saved attribute may hide the method.
    try:
        stored = stored_model(model)
        _require_whole(stored)
        definitions = pb.SignatureDefMap(signature_def=stored.meta_graph.signature_def)
        endpoints, refusals = _endpoints(settings, model, definitions)
        for signature, error in refusals.items():
            _log.warning("The signature %r of %r cannot be served: %r", signature, path, error.message)
        servable = Servable(name, version, path, endpoints, definitions, close, refusals)
        extras = stored.snapshot.files
        if settings.enable_model_warmup and warmup.FILE in extras:
            warmup.replay(servable, extras[warmup.FILE], settings)
        own_batching = fs.join(path, "assets.extra", "batching_params.pbtxt")
        if settings.enable_batching and settings.enable_per_model_batching_parameters and fs.exists(own_batching):
            servable.batching = Batching.read(own_batching)
    except BaseException:
        close()
        raise
    return servable


def _load(settings: Settings, path: str) -> Model:
    asked = settings.tensorflow_intra_op_parallelism or settings.tensorflow_session_parallelism
    threads = asked if asked > 0 else max(available_cores() // settings.workers, 1)
    with_tags: Callable[[list[str] | None], Model] = functools.partial(
        load, path, backend=settings.backend, threads=threads, allow_files=settings.allow_files
    )
    try:
        return with_tags(_split(settings.saved_model_tags) or None)
    except SeveralGraphsError:
        return with_tags(["serve"])


def _split(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(","))))


def _require_whole(stored: StoredModel) -> None:
    """`tl.load` puts up with missing weights and assets until they are used. A server must not wait for that."""
    file = stored.file
    expects_weights = file.kind == "saved_model" and stored.meta_graph.saver_def.restore_op_name
    if expects_weights and file.checkpoint is None and stored.variable_nodes():
        raise errors.NotFoundError(f"{file.folder!r} has no variables/variables.index, and its graph has variables")
    if missing := sorted(path for path in stored.snapshot.readable_assets.missing if "/assets/" in path):
        raise errors.NotFoundError(f"{file.folder!r} lacks the assets {errors.choices(missing)}")


def _endpoints(
    settings: Settings, model: Model, definitions: pb.SignatureDefMap
) -> tuple[dict[str, Endpoint], dict[str, errors.OpError]]:
    """The signatures that can be served, and why the others cannot. The default one must, and at least one."""
    if settings.fetch or not model.signatures:
        only = signatures.of_unsigned(DEFAULT_SIGNATURE, model, _split(settings.fetch))
        definitions.CopyFrom(pb.SignatureDefMap(signature_def={only.name: signatures.definition(only)}))
        return {only.name: only}, {}
    endpoints: dict[str, Endpoint] = {}
    refusals = {}
    for name in sorted(model.signatures, key=lambda name: name != DEFAULT_SIGNATURE):
        stated = definitions.signature_def[name]
        try:
            function = model.signatures[name]
            shared = (e for e in endpoints.values() if e.is_repeatable and not e.optional and not stated.defaults)
            if alias := next((e for e in shared if are_aliases(function, model.signatures[e.name])), None):
                endpoints[name] = dataclasses.replace(alias, name=name)
            else:
                endpoints[name] = signatures.of_signature(name, function, frozenset(stated.defaults))
        except errors.OpError as error:
            if name == DEFAULT_SIGNATURE or isinstance(error, errors.CancelledError):
                raise
            refusals[name] = error.copy()
        else:
            endpoints[name].method_name = stated.method_name if settings.enable_signature_method_name_check else None
    if not endpoints:
        raise next(iter(refusals.values())).copy()
    return endpoints, refusals
