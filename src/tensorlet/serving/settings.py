"""A server's settings. Those that TensorFlow Serving has keep its names and defaults."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str = ""
    """One model in any form that `tl.load` takes, or a folder of its versions."""
    model_name: str = ""
    model_base_path: str = ""
    model_config_file: str = ""
    model_config_file_poll_wait_seconds: float = 0
    file_system_poll_wait_seconds: float = 1
    allow_version_labels_for_unavailable_models: bool = False
    max_num_load_retries: int = 5
    load_retry_interval_micros: int = 60_000_000
    num_load_threads: int = 0

    saved_model_tags: str = ""
    fetch: str = ""
    backend: str = "auto"
    tensorflow_intra_op_parallelism: int = 0
    tensorflow_session_parallelism: int = 0
    enable_model_warmup: bool = True
    num_request_iterations_for_warmup: int = 0
    enable_signature_method_name_check: bool = False

    enable_batching: bool = False
    batching_parameters_file: str = ""
    enable_per_model_batching_parameters: bool = False

    host: str = "127.0.0.1"
    port: int | None = None
    """A negative port is any free one. None is 8500."""
    rest_api_port: int | None = None
    """None is no port or, for `model`, 8501."""
    grpc_socket_path: str = ""
    workers: int = 1
    rest_api_num_threads: int = 0
    grpc_max_threads: int = 0
    grpc_channel_arguments: str = ""
    rest_api_enable_cors_support: bool = False
    enable_grpc_healthcheck_service: bool = False
    enable_serialization_as_tensor_content: bool = False
    monitoring_config_file: str = ""

    token: str | None = field(default=None, repr=False)
    token_file: str = ""
    """Where the token came from, if not from the environment."""
    ssl_config_file: str = ""
    rest_api_enable_tls: bool = False
    allow_files: bool = False
    allow_reload_from: Sequence[str] = ()

    rest_api_timeout_in_ms: int = 30_000
    grpc_timeout_in_ms: int = 600_000
    load_timeout_in_ms: int = 1_800_000
    shutdown_timeout_in_ms: int = 30_000
    max_request_bytes: int = 128 << 20
    max_pending_requests: int = 1024
    max_pending_bytes: int = 2 << 30
