"""The models of a server: its config, and which version a request gets."""

import asyncio
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from tensorlet.core import errors, locations, logs
from tensorlet.proto import serving as pb
from tensorlet.serving import configs
from tensorlet.serving.servable import Servable
from tensorlet.serving.settings import Settings
from tensorlet.serving.status import as_op_error
from tensorlet.serving.threads import Threads
from tensorlet.serving.versions import Loader, Loading, Versions

# Models that have been left out of the config keep their status and metrics, up to this many.
MAX_REMOVED_MODELS = 1000
# These list folders, which for a remote store is mostly waiting.
_HELPER_THREADS = 16

_log = logs.get_logger(__name__)


class Models:
    def __init__(self, settings: Settings, load: Loader, on_forget: Callable[[str], object]) -> None:
        self._settings = settings
        self._on_forget = on_forget
        loaders = Threads("load", max(settings.num_load_threads, 1))
        self._loading = Loading(settings, load, loaders, Threads("files", _HELPER_THREADS))
        self._models: dict[str, Versions] = {}
        self._roots = set(map(configs.absolute, settings.allow_reload_from))
        self._changing = asyncio.Lock()

    @property
    def configured(self) -> list[Versions]:
        return [model for _, model in sorted(self._models.items()) if model.config is not None]

    def knows(self, name: str) -> bool:
        return name in self._models

    async def start(self, config: pb.ModelServerConfig, current: pb.ModelServerConfig | None = None) -> None:
        """Tries each version once. `current` is a config that has since replaced the one that the flags give."""
        self._trust(config)
        await self._apply(current or config)
        models = self.configured
        if models and all(m.has_given_up or (self._settings.model and not m.available) for m in models):
            raise models[0].problem
        for model in models:
            if not model.available:
                _log.warning("No version of %r is available yet: %r", model.name, model.problem.message)
        if current is None:
            self._check_labels(config)
        if self._settings.model_config_file and self._settings.model_config_file_poll_wait_seconds > 0:
            self._loading.tasks.add(asyncio.create_task(self._poll_config_file()))

    async def stop(self) -> None:
        for task in (tasks := list(self._loading.tasks)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._loading.loaders.close()
        self._loading.helpers.close()

    def check_reload(self, config: pb.ModelServerConfig) -> None:
        """Refuses a config that a client may not send."""
        if not config.HasField("model_config_list"):
            raise errors.InvalidArgumentError("a reload request needs a model_config_list")
        configs.check_models(config)
        roots = [f"{locations.resolve(root).rstrip('/')}/" for root in self._roots]
        for model in config.model_config_list.config:
            # Stores differ in what they make of these: a bucket takes one as a name, and a web server decodes it.
            is_plain = ".." not in unquote(model.base_path).replace("\\", "/").split("/")
            if not (is_plain and f"{locations.resolve(model.base_path)}/".startswith(tuple(roots))):
                raise errors.PermissionDeniedError(
                    f"{model.base_path!r:.200} is outside the base paths that the server was started with; "
                    "--allow_reload_from adds a folder"
                )
        self._check_labels(config)

    async def reload(self, config: pb.ModelServerConfig) -> None:
        """Takes a client's config. A new or changed model that cannot be served is an error, but the config stays."""
        async with self._changing:
            self.check_reload(config)
            earlier = {model.name: model.config for model in self.configured}
            await self._apply(config)
        for model in self.configured:
            if model.config != earlier.get(model.name) and not model.follows_base_path:
                problem = model.problem
                raise errors.from_code(problem.error_code, f"the model {model.name!r} did not load: {problem.message}")

    def find(self, name: str, version: int | None = None, label: str | None = None) -> Servable:
        model = self._model(name)
        number = None if version is None and label is None else _number(model, version, label)
        servable = model.latest if number is None else model.available.get(number)
        if servable is None:
            which = "no version" if number is None else f"no version {number}"
            others = f"; it has {errors.choices(sorted(model.available))}" if model.available else ""
            raise errors.NotFoundError(f"the model {name!r} has {which} available{others}")
        return servable

    def status(self, name: str, version: int | None = None, label: str | None = None) -> list[pb.ModelVersionStatus]:
        model = self._model(name)
        number = _number(model, version, label)
        states = [state for known, state in sorted(model.states.items(), reverse=True) if number in (None, known)]
        if not states:
            raise errors.NotFoundError(f"the model {name!r} has no version{'s' if number is None else f' {number}'}")
        return states

    def _model(self, name: str) -> Versions:
        if found := self._models.get(name):
            return found
        if not name:
            raise errors.InvalidArgumentError("the request names no model")
        names = errors.choices(model.name for model in self.configured)
        raise errors.NotFoundError(f"there is no model {name!r:.200}; there are {names}")

    def _trust(self, config: pb.ModelServerConfig) -> None:
        """Base paths from the flags or the config file are the operator's own."""
        self._roots.update(model.base_path for model in config.model_config_list.config)

    def _check_labels(self, config: pb.ModelServerConfig) -> None:
        for wanted in config.model_config_list.config:
            model = self._models.get(wanted.name)
            earlier = dict(model.config.version_labels) if model and model.config else {}
            for label, number in wanted.version_labels.items():
                is_moved = earlier.get(label, number) != number
                is_allowed = self._settings.allow_version_labels_for_unavailable_models and not is_moved
                if not is_allowed and not (model and number in model.available):
                    advice = "" if is_moved else "; see --allow_version_labels_for_unavailable_models"
                    raise errors.FailedPreconditionError(
                        f"the label {label!r:.200} is for version {number} of {wanted.name!r:.200}, "
                        f"which is not available{advice}"
                    )

    async def _apply(self, config: pb.ModelServerConfig) -> None:
        wanted = {model.name: model for model in config.model_config_list.config}
        for name, model in wanted.items():
            if name not in self._models:
                self._models[name] = Versions(name, self._loading)
            if model.HasField("logging_config") and self._models[name].config != model:
                _log.warning("Ignoring the logging_config of %r: requests are not logged", name)
        changed = [model for name, model in self._models.items() if model.config or name in wanted]
        done = [model.configure(wanted.get(model.name)) for model in changed]
        for name in [name for name, model in self._models.items() if model.config is None][:-MAX_REMOVED_MODELS]:
            del self._models[name]
            self._on_forget(name)
        await asyncio.gather(*done)

    async def _poll_config_file(self) -> None:
        """A file that is wrong or half written changes nothing."""
        path, complaint = self._settings.model_config_file, None
        while True:
            await asyncio.sleep(self._settings.model_config_file_poll_wait_seconds)
            try:
                config = await self._loading.helpers.run(configs.read, path, pb.ModelServerConfig)
                if config.HasField("model_config_list") and not self._holds(config.model_config_list.config):
                    configs.check_models(config)
                    async with self._changing:
                        self._check_labels(config)
                        self._trust(config)
                        await self._apply(config)
                complaint = None
            except Exception as error:
                if complaint != (complaint := as_op_error(error).message):
                    _log.error("Keeping the present models, as %r cannot be used: %r", path, complaint)

    def _holds(self, models: Iterable[pb.ModelConfig]) -> bool:
        return sorted(models, key=lambda model: model.name) == [model.config for model in self.configured]


def _number(model: Versions, version: int | None, label: str | None) -> int | None:
    if label is None:
        # OpenVINO's client sends 0 when it is given no version.
        return None if version == 0 and 0 not in model.states else version
    labels = dict(model.config.version_labels) if model.config else {}
    if label not in labels:
        raise errors.InvalidArgumentError(
            f"the model {model.name!r} has no label {label!r:.200}; it has {errors.choices(labels)}"
        )
    return labels[label]
