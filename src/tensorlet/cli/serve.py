"""`tensorlet serve`: TensorFlow Serving's flags, and ours."""

import importlib.util
import os
from collections.abc import Callable
from typing import Any

import click

from tensorlet import __version__
from tensorlet.cli.text import json_option, print_json, printable
from tensorlet.compiler.options import BACKENDS
from tensorlet.core import errors, logs
from tensorlet.serving.settings import Settings


class _Port(click.ParamType):  # type: ignore[type-arg]
    name = "port"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return -1 if value == "auto" else int(click.IntRange(0, 65535).convert(value, param, ctx))


_FLAGS = {
    "model_name": "The model's name in URLs. By default 'default', or MODEL's own.",
    "model_base_path": "The folder whose numbered subfolders are the model's versions.",
    "model_config_file": "A ModelServerConfig in text form, in place of the two flags above.",
    "model_config_file_poll_wait_seconds": "How often to read it again; 0 is never.",
    "file_system_poll_wait_seconds": "How often to look for versions; 0 is once, and less is never.",
    "allow_version_labels_for_unavailable_models": "Let a new label name a version that is not loaded yet.",
    "max_num_load_retries": "How often to try a failed load again.",
    "load_retry_interval_micros": "The time between those tries.",
    "num_load_threads": "How many versions may load at once; 0 is one.",
    "saved_model_tags": "Which graph of a SavedModel. By default its only one, or 'serve'.",
    "fetch": "Serve these tensors of the graph (NAME,...) in place of signatures.",
    "backend": "The engine.",
    "tensorflow_intra_op_parallelism": "The most threads for one call; 0 is one per core.",
    "tensorflow_session_parallelism": "The same, if that is 0.",
    "enable_model_warmup": "Replay assets.extra/tf_serving_warmup_requests.",
    "num_request_iterations_for_warmup": "How often to replay each; 0 is once.",
    "enable_signature_method_name_check": "Hold each signature to its method_name.",
    "enable_batching": "Join requests along their first axis.",
    "batching_parameters_file": "BatchingParameters in text form.",
    "enable_per_model_batching_parameters": "Prefer a version's assets.extra/batching_params.pbtxt.",
    "host": "The address to listen on; 0.0.0.0 is every interface.",
    "port": "The gRPC port: by default 8500; 0 is none, and 'auto' a free one.",
    "rest_api_port": "The REST port, likewise. By default none, or 8501 for MODEL.",
    "grpc_socket_path": "Also serve gRPC on this Unix socket.",
    "workers": "How many processes share the ports.",
    "rest_api_num_threads": "How many calls run at once: the larger of this and the next, or 1 to 4 per core.",
    "grpc_max_threads": "See above.",
    "grpc_channel_arguments": "Options for the gRPC server, as KEY=VALUE,...",
    "rest_api_enable_cors_support": "Let web pages of any origin call the server.",
    "enable_grpc_healthcheck_service": "The health service is always on.",
    "enable_serialization_as_tensor_content": "Answer gRPC with tensor_content, not typed lists.",
    "monitoring_config_file": "A MonitoringConfig in text form, for Prometheus.",
    "ssl_config_file": "An SSLConfig in text form, for gRPC over TLS.",
    "rest_api_enable_tls": "Use it for REST too.",
    "allow_files": "Let the models' ops read and write any file.",
    "allow_reload_from": "A further folder that reload requests may name. Repeatable.",
    "rest_api_timeout_in_ms": "The time limit of a REST request.",
    "grpc_timeout_in_ms": "That of a gRPC request without a deadline.",
    "load_timeout_in_ms": "That of loading and warming one version.",
    "shutdown_timeout_in_ms": "How long running requests may go on after SIGTERM.",
    "max_request_bytes": "The largest REST body, unpacked.",
    "max_pending_requests": "How many requests may run or wait.",
    "max_pending_bytes": "How large they may be together, unpacked.",
}
_POSITIVE = (
    *("workers", "grpc_timeout_in_ms", "load_timeout_in_ms"),
    *("max_request_bytes", "max_pending_requests", "max_pending_bytes"),
)
_TYPES: dict[str, Any] = {
    "backend": click.Choice(BACKENDS),
    "allow_reload_from": str,
    **dict.fromkeys(("port", "rest_api_port"), _Port()),
    **dict.fromkeys(("model_config_file_poll_wait_seconds", "file_system_poll_wait_seconds"), float),
    **dict.fromkeys(_POSITIVE, click.IntRange(1)),
}
# TensorFlow Serving's flags that only tune TensorFlow, or hardware that is not used here.
_IGNORED: dict[str, type] = {
    "enable_profiler": bool,
    "flush_filesystem_caches": bool,
    "mixed_precision": str,
    "num_tflite_interpreters_per_pool": int,
    "num_tflite_pools": int,
    "num_unload_threads": int,
    "per_process_gpu_memory_fraction": float,
    "platform_config_file": str,
    "prefer_tflite_model": bool,
    "remove_unused_fields_from_bundle_metagraph": bool,
    "skip_initialize_tpu": bool,
    "tensorflow_inter_op_parallelism": int,
    "tensorflow_session_config_file": str,
    "thread_pool_factory_config_file": str,
    "use_tflite_model": bool,
    "xla_cpu_compilation_enabled": bool,
    "xla_gpu_compilation_enabled": bool,
}
_NEEDED = ("grpc", "httptools", "orjson", "pybase64", "uvicorn")


def _flags(command: Callable[..., None]) -> Callable[..., None]:
    for name, text in reversed(_FLAGS.items()):
        default = getattr(Settings, name)
        command = click.option(
            f"--{name}",
            type=_TYPES.get(name, type(default)),
            default=default,
            multiple=default == (),
            show_default=bool(default),
            metavar="" if type(default) is bool else None,
            help=text,
        )(command)
    for name, kind in {**_IGNORED, "use_alts_credentials": bool}.items():
        command = click.option(f"--{name}", type=kind, hidden=True)(command)
    return command


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Takes `--flag` for `--flag=true`, as TensorFlow does, and dashes in place of underscores."""
        options = [param for param in self.params if isinstance(param, click.Option) and not param.is_flag]
        types = {option.opts[0]: option.type for option in options}
        spelled = []
        for argument, following in zip(args, [*args[1:], ""], strict=False):
            name, equals, value = argument.partition("=")
            name = name[:2] + name[2:].replace("-", "_")
            if types.get(name) is click.BOOL and not equals and following.lower() not in ("true", "false"):
                equals, value = "=", "true"
            spelled.append(name + equals + value if name in types else argument)
        return super().parse_args(ctx, spelled)


@click.command(cls=_Command)
@click.argument("model", default="")
@_flags
@click.option("--token_file", type=click.File("rb"), help="Require this token (or set TENSORLET_TOKEN).")
@click.version_option(__version__, message="tensorlet %(version)s")
@json_option
def serve(token_file: Any, as_json: bool, use_alts_credentials: bool | None, **flags: Any) -> None:
    """Serve models over REST and gRPC, as TensorFlow Serving does, until SIGTERM or Ctrl-C.

    Give a MODEL in any form that tl.load takes, or --model_base_path, or --model_config_file. A switch may be given a
    value, as in --enable_model_warmup=false.
    """
    ignored = [f"--{name}" for name in _IGNORED if flags.pop(name) is not None]
    if bool(flags["model"]) == bool(flags["model_base_path"] or flags["model_config_file"]):
        raise click.UsageError("give either a MODEL, or --model_base_path or --model_config_file")
    if use_alts_credentials:
        raise errors.UnimplementedError("--use_alts_credentials is not supported; use --ssl_config_file")
    if not all(map(importlib.util.find_spec, _NEEDED)):
        raise errors.UnimplementedError("serving needs an extra: pip install 'tensorlet[serve]'")
    from tensorlet.serving import server, workers

    server.show_logs()
    if ignored:
        logs.get_logger(server.__name__).info("Ignoring what only tunes TensorFlow: %s", ", ".join(ignored))
    token = os.environ.get("TENSORLET_TOKEN")
    if token_file:
        token, flags["token_file"] = token_file.read().decode(errors="replace"), os.path.abspath(token_file.name)
    workers.serve(Settings(token=token, **flags), print_json if as_json else _greet)


def _greet(server: dict[str, Any]) -> None:
    lines = [f"Serving {errors.choices(server['models'])}"]
    titles = {"rest": "REST", "grpc": "gRPC", "grpc_socket": "gRPC socket", "curl": "Try"}
    lines += [f"{title}: {printable(server[key])}" for key, title in titles.items() if server[key]]
    click.echo("\n".join(lines))
