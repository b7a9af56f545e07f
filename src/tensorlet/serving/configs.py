"""Reads and checks the config files: of models, batching, monitoring and TLS."""

import dataclasses
import itertools
import os
import re
from typing import TypeVar

from google.protobuf.message import Message

from tensorlet import fs
from tensorlet.compiler.cores import available_cores
from tensorlet.core import errors, locations
from tensorlet.distributed.rpc.credentials import Credentials
from tensorlet.formats.text_proto import parse_text
from tensorlet.proto import serving as pb
from tensorlet.serving.settings import Settings

M = TypeVar("M", bound=Message)


def read(path: str, kind: type[M]) -> M:
    return parse_text(fs.read_bytes(path), kind, path)


def initial_models(settings: Settings) -> pb.ModelServerConfig:
    """The models that the flags name."""
    if settings.model_config_file:
        config = read(settings.model_config_file, pb.ModelServerConfig)
        if not config.HasField("model_config_list"):
            raise errors.InvalidArgumentError(
                f"{settings.model_config_file!r} is empty or all comment; to start with no models, "
                "write model_config_list {}"
            )
    else:
        path = absolute(settings.model) if settings.model else settings.model_base_path
        stem = _stem(path) if settings.model else ""
        try:
            only = pb.ModelConfig(name=settings.model_name or stem or "default", base_path=path)
        except UnicodeEncodeError as error:
            raise errors.InvalidArgumentError(f"the name or path {error.object!r} is not UTF-8") from None
        config = pb.ModelServerConfig(model_config_list=pb.ModelConfigList(config=[only]))
    check_models(config)
    return config


def _stem(path: str) -> str:
    return fs.basename(path) if fs.is_dir(path) else fs.basename(path).partition(".")[0]


def absolute(path: str) -> str:
    return path.rstrip("/") if locations.parse(path)[0] else os.path.abspath(path)


def check_models(config: pb.ModelServerConfig) -> None:
    seen = set()
    for model in config.model_config_list.config:
        label = f"the model {model.name!r:.200}"
        if not model.name:
            raise errors.InvalidArgumentError(f"the model at {model.base_path!r:.200} has no name")
        if model.name in seen:
            raise errors.InvalidArgumentError(f"{label} is in the config twice")
        seen.add(model.name)
        if "\0" in model.base_path or not (locations.parse(model.base_path)[0] or os.path.isabs(model.base_path)):
            raise errors.InvalidArgumentError(f"{label} needs an absolute base_path, not {model.base_path!r:.200}")
        if model.model_platform not in ("", "tensorflow") or model.model_type == pb.OTHER:
            raise errors.InvalidArgumentError(f"{label} is for a platform other than 'tensorflow'")
        policy = model.model_version_policy
        if policy.HasField("specific") and not policy.specific.versions:
            raise errors.InvalidArgumentError(f"{label} has a specific version policy that lists no versions")


@dataclasses.dataclass(frozen=True)
class Batching:
    """How the requests for one model are joined. Sizes count rows."""

    max_request_size: int
    max_batch_size: int
    allowed_sizes: tuple[int, ...]
    max_enqueued_rows: int
    timeout: float
    threads: int
    pads_inputs: bool

    @classmethod
    def read(cls, path: str) -> "Batching":
        """The parameters in a file. No path stands for the defaults."""
        given = read(path, pb.BatchingParameters) if path else pb.BatchingParameters()

        def number(name: str, default: int, minimum: int = 1) -> int:
            value: int = getattr(given, name).value if given.HasField(name) else default
            if value < minimum:
                raise errors.InvalidArgumentError(f"{path!r}: {name} must be at least {minimum}, not {value}")
            return value

        largest, allowed = number("max_batch_size", 1000), tuple(given.allowed_batch_sizes)
        if any(before >= after for before, after in itertools.pairwise((0, *allowed))):
            raise errors.InvalidArgumentError(f"{path!r}: allowed_batch_sizes must be positive and rise")
        if given.enable_large_batch_splitting.value:
            executed = min([largest, number("max_execution_batch_size", largest), *allowed[-1:]])
        elif allowed and allowed[-1] != largest:
            raise errors.InvalidArgumentError(f"{path!r}: allowed_batch_sizes must end at max_batch_size, {largest}")
        else:
            executed = largest
        return cls(
            max_request_size=largest,
            max_batch_size=executed,
            allowed_sizes=allowed,
            max_enqueued_rows=max(largest, executed * number("max_enqueued_batches", 10)),
            timeout=number("batch_timeout_micros", 0, 0) / 1e6,
            threads=number("num_batch_threads", available_cores()),
            pads_inputs=given.pad_variable_length_inputs,
        )


def metrics_path(settings: Settings) -> str | None:
    """The URL path of the Prometheus page, if it is on."""
    if not settings.monitoring_config_file:
        return None
    config = read(settings.monitoring_config_file, pb.MonitoringConfig).prometheus_config
    return "/" + (config.path or "monitoring/prometheus/metrics").removeprefix("/") if config.enable else None


def credentials(settings: Settings) -> Credentials:
    path = settings.ssl_config_file
    if not path:
        if settings.rest_api_enable_tls:
            raise errors.InvalidArgumentError("--rest_api_enable_tls needs an --ssl_config_file")
        return Credentials(token=settings.token)
    content = fs.read_bytes(path)
    try:
        config = parse_text(content, pb.SSLConfig, path)
    except errors.InvalidArgumentError as error:  # Its message quotes the line, which may be the key.
        line = re.search(r" at line \d+", error.message)
        raise errors.InvalidArgumentError(
            f"{path!r} is not a valid text SSLConfig{line[0] if line else ''}. "
            r"Each PEM text is one quoted string, with \n for its line ends."
        ) from None
    return Credentials(
        certificate=config.server_cert.encode(),
        key=config.server_key.encode(),
        authority=config.custom_ca.encode() or None,
        mutual=config.client_verify,
        token=settings.token,
    )
