"""TensorFlow Serving's Prometheus metrics.

The page is written here because prometheus-client adds `_total` to a counter's name, which dashboards do not expect.
"""

import bisect
import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tensorlet.core.errors import Code

UNKNOWN_MODEL = "(unknown)"
"""The label for every name that the server does not have, so that requests cannot create series."""

_PREFIX = ":tensorflow:serving:"
_BOUNDS = [10 * 1.8**power for power in range(33)]  # Microseconds.
_LABELS = {
    "request_count": ("model_name", "status"),
    "request_latency": ("model_name", "API", "entrypoint"),
    "runtime_latency": ("model_name", "API", "runtime"),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Metrics:
    def __init__(self) -> None:
        # By name and label values: the count in each bucket, and then the sum. A counter has only the sum.
        self._series: dict[tuple[str, ...], list[float]] = collections.defaultdict(lambda: [0] * (len(_BOUNDS) + 2))

    def count(self, model: str, code: Code) -> None:
        self._series["request_count", model, code.name][-1] += 1

    def observe(self, key: tuple[str, str, str, str], seconds: float) -> None:
        """The key is a histogram's name and its label values."""
        series, microseconds = self._series[key], seconds * 1e6
        series[bisect.bisect_left(_BOUNDS, microseconds)] += 1
        series[-1] += microseconds

    def forget(self, model: str) -> None:
        for key in [key for key in self._series if key[1] == model]:
            del self._series[key]

    def export(self) -> list[Any]:
        return list(self._series.items())


def page(exports: Iterable[Sequence[Any]]) -> bytes:
    """The text format, for the sums over some processes."""
    totals: dict[tuple[str, ...], list[float]] = {}
    for key, series in itertools.chain.from_iterable(exports):
        earlier = totals.get(tuple(key))
        totals[tuple(key)] = series if earlier is None else list(map(sum, zip(earlier, series, strict=True)))
    lines = []
    for name, labels in _LABELS.items():
        is_counter = name == "request_count"
        lines.append(f"# TYPE {_PREFIX}{name} {'counter' if is_counter else 'histogram'}")
        for key in sorted(key for key in totals if key[0] == name):
            text = ",".join(f'{label}="{x.translate(_ESCAPES)}"' for label, x in zip(labels, key[1:], strict=True))
            series = totals[key]
            lines += [f"{_PREFIX}{name}{{{text}}} {series[-1]}"] if is_counter else _histogram(name, text, series)
    return "\n".join([*lines, ""]).encode()


def _histogram(name: str, labels: str, series: list[float]) -> Iterator[str]:
    bounds = [*(f"{bound:g}" for bound in _BOUNDS), "+Inf"]
    for bound, count in zip(bounds, itertools.accumulate(series[:-1]), strict=True):
        yield f'{_PREFIX}{name}_bucket{{{labels},le="{bound}"}} {count}'
    yield f"{_PREFIX}{name}_sum{{{labels}}} {series[-1]}"
    yield f"{_PREFIX}{name}_count{{{labels}}} {sum(series[:-1])}"
