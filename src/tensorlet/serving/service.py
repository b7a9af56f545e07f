"""What REST and gRPC share: who may call, how many at once, where their work runs, and what is counted."""

import hmac
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tensorlet.compiler.cores import available_cores
from tensorlet.core import errors
from tensorlet.core.errors import Code
from tensorlet.serving import configs
from tensorlet.serving.batching import Batcher
from tensorlet.serving.calls import Call
from tensorlet.serving.metrics import UNKNOWN_MODEL, Metrics
from tensorlet.serving.models import Models
from tensorlet.serving.pending import Pending
from tensorlet.serving.runner import Runner
from tensorlet.serving.servable import Arrays, Endpoint, Servable
from tensorlet.serving.settings import Settings
from tensorlet.serving.threads import Threads
from tensorlet.serving.versions import Loader

Result = TypeVar("Result")

# Larger bodies and results are converted in a thread, so that the loop answers others meanwhile.
_MAX_INLINE_BYTES = 1 << 20
# More calls than cores would crowd out the event loop, so these only keep long calls from holding up the others.
_SPARE_THREADS_PER_CORE = 3


class Service:
    def __init__(self, settings: Settings, load: Loader) -> None:
        self.settings = settings
        self.credentials = configs.credentials(settings)
        self.metrics_path = configs.metrics_path(settings)
        self.metrics = Metrics()
        self.models = Models(settings, load, self.metrics.forget)
        self.pending = Pending(settings.max_pending_requests, settings.max_pending_bytes)
        self.is_stopping = False
        self._batching = configs.Batching.read(settings.batching_parameters_file) if settings.enable_batching else None
        asked = max(settings.rest_api_num_threads, settings.grpc_max_threads)
        threads, spare = (asked, 0) if asked else (available_cores(), _SPARE_THREADS_PER_CORE * available_cores())
        batch_threads = self._batching.threads if self._batching else 0
        self._runner = Runner(max(threads, batch_threads, 1), spare)
        self._converter = Threads("convert", 1)  # More would only take turns at the GIL.
        self._batcher = Batcher(self._runner, batch_threads)

    @property
    def is_ready(self) -> bool:
        return not self.is_stopping and all(model.available for model in self.models.configured)

    async def close(self) -> None:
        await self.models.stop()
        self._runner.close()
        self._converter.close()

    def authenticate(self, authorization: bytes) -> None:
        scheme, _, token = authorization.partition(b" ")
        expected = (self.credentials.token or "").encode()
        if expected and not (scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), expected)):
            raise errors.UnauthenticatedError("this server needs its token, as 'Authorization: Bearer TOKEN'")

    def record(self, model: str, api: str, entrypoint: str, code: Code, start: float) -> None:
        if self.metrics_path:
            self.metrics.count(model if self.models.knows(model) else UNKNOWN_MODEL, code)
            if code is Code.OK:
                self.metrics.observe(("request_latency", model, api, entrypoint), time.perf_counter() - start)

    async def convert(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Does work whose time grows with a size in bytes."""
        return work(*arguments) if size <= _MAX_INLINE_BYTES else await self._converter.run(work, *arguments)

    async def run(self, servable: Servable, endpoint: Endpoint, inputs: Arrays, api: str) -> Arrays:
        start = time.perf_counter()
        if batching := servable.batching or self._batching:
            outputs = await self._batcher.run(endpoint, inputs, batching)
        else:
            outputs = await self._runner.run(endpoint, inputs)
        if self.metrics_path:
            # Dashboards for TensorFlow Serving select the runtime by this name.
            self.metrics.observe(("runtime_latency", servable.name, api, "TF1"), time.perf_counter() - start)
        return outputs

    async def answer(self, servable: Servable, call: Call, api: str, encode: Callable[[Any], bytes]) -> bytes:
        results = []
        for endpoint in call.endpoints:
            results.append(await self.run(servable, endpoint, call.inputs, api))
        return await self.convert(size_of(results), lambda: encode(call.respond(results)))


def size_of(results: Sequence[Arrays]) -> int:
    """About what some outputs take as text."""
    return 10 * sum([array.size for outputs in results for array in outputs.values()])
