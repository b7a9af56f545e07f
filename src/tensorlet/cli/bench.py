"""`tensorlet bench`: how long a model takes, and where the time goes."""

import dataclasses
import json
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import click
import numpy as np

from tensorlet import fs
from tensorlet.cli import inputs, samples
from tensorlet.cli.request import Invocation, Request, model_parameters
from tensorlet.cli.tables import print_heading, print_table
from tensorlet.cli.text import count, duration, json_option, print_json
from tensorlet.compiler import Options, backends, profiling
from tensorlet.core import errors
from tensorlet.core.tensor import Tensor
from tensorlet.model.samples import Sizes

_MIN_CALLS = 5
_WARM_UP_SHARE = 0.1
_MAX_ROWS = 12


@click.command(epilog=inputs.HELP)
@model_parameters
@samples.batch_option
@samples.shape_option
@click.option("--seconds", type=click.FloatRange(0, 86400), default=2.0, metavar="S", help="How long to time (2).")
@click.option("--calls", type=click.IntRange(1), metavar="N", help="Time this many calls instead.")
@click.option("--profile", is_flag=True, help="Also show the time by back end, region and op.")
@click.option("--trace", metavar="FILE", help="Profile, and write a trace that ui.perfetto.dev opens.")
@click.option("--tune", is_flag=True, help="Also time it on each CPU back end, and name the quickest.")
@json_option
def bench(
    request: Request,
    batch: int,
    shapes: dict[str, tuple[int, ...]],
    seconds: float,
    calls: int | None,
    profile: bool,
    trace: str | None,
    tune: bool,
    as_json: bool,
) -> None:
    """Time MODEL. Inputs that are not given are made up from their dtypes and shapes."""
    if request.device and (tune or profile or trace):
        raise click.UsageError("--tune, --profile and --trace cannot be used with --device")
    sizes = Sizes(batch, shapes)
    report: dict[str, Any] = {"model": request.path}
    with request.device_scope():
        start = time.perf_counter()
        model = request.load()
        load_seconds = time.perf_counter() - start
        given = request.read_inputs(model)
        call = request.call(model, given, sizes)
        first_call_seconds = _first_call(call)
        report |= {
            "function": call.label,
            "inputs": call.describe_values(),
            "made_up": list(call.made_up),
            "backend": request.backend,
            "device": request.device or "CPU:0",
            "threads": Options(request.backend, request.threads).thread_count,
            "load_seconds": load_seconds,
            "first_call_seconds": first_call_seconds,
        }
        report |= _measure((lambda: _fetch(call())) if request.device else call, seconds, calls)
        if profile or trace:
            found = profiling.profile(*call.compiled())
            report["profile"] = found.summary()
            if trace:
                fs.write_bytes(trace, json.dumps(found.trace()).encode())
        if tune:
            report["tuning"] = _compare_backends(request, given, sizes, seconds, calls)
    if as_json:
        print_json(report)
    else:
        _print_report(report, trace)


def _compare_backends(
    request: Request, given: Mapping[str, Any], sizes: Sizes, seconds: float, calls: int | None
) -> dict[str, Any]:
    def median(backend: str) -> float:
        on_backend = dataclasses.replace(request, backend=backend)
        call = on_backend.call(on_backend.load(), given, sizes)
        _first_call(call)
        return float(_measure(call, seconds, calls)["median_seconds"])

    medians = {name: median(name) for name in backends.cpu_backends() if backends.is_installed(name)}
    return {
        "median_seconds": medians,
        "quickest": min(medians, key=medians.__getitem__),
        "not_installed": [name for name in backends.cpu_backends() if name not in medians],
    }


def _first_call(call: Invocation) -> float:
    start = time.perf_counter()
    try:
        _fetch(call())
    except errors.InvalidArgumentError as error:
        if not call.made_up:
            raise
        advice = f"The values of {errors.choices(call.made_up)} were made up; give real ones, or a --shape"
        raise errors.InvalidArgumentError(f"{error.message.rstrip('.')}. {advice}") from None
    return time.perf_counter() - start


def _fetch(outputs: Mapping[str, Any]) -> None:
    """Waits for the outputs, as a device may still be at work when the call returns."""
    for value in outputs.values():
        if isinstance(value, Tensor):
            np.asarray(value)


def _measure(call: Callable[[], object], seconds: float, calls: int | None) -> dict[str, Any]:
    def timed() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    def repeat(least: int, seconds: float) -> list[float]:
        end = time.perf_counter() + seconds
        times = [timed() for _ in range(least)]
        while time.perf_counter() < end:
            times.append(timed())
        return times

    repeat(1, seconds * _WARM_UP_SHARE)
    times = repeat(calls, 0) if calls else repeat(_MIN_CALLS, seconds)
    return {
        "calls": len(times),
        "median_seconds": statistics.median(times),
        "min_seconds": min(times),
        "p90_seconds": float(np.percentile(times, 90)),
        "calls_per_second": len(times) / sum(times),
    }


def _print_report(report: Mapping[str, Any], trace: str | None) -> None:
    setting = f"back end {report['backend']} on {report['device']}, {count(report['threads'], 'thread')}"
    print_heading(report["model"], f"{report['function']}, {setting}")
    inputs = report["inputs"].items()
    print_table([(name, text, "made up" if name in report["made_up"] else "") for name, text in inputs], "lll")
    click.echo()
    print_heading("Time")
    spread = f"fastest {duration(report['min_seconds'])}, 90% within {duration(report['p90_seconds'])}"
    rows = [
        ("load", duration(report["load_seconds"]), ""),
        ("first call", duration(report["first_call_seconds"]), "with compiling"),
        ("each call", duration(report["median_seconds"]), f"median of {report['calls']:,}; {spread}"),
        ("calls per second", f"{report['calls_per_second']:,.1f}", ""),
    ]
    print_table(rows, "lrl")
    if "tuning" in report:
        _print_tuning(report["tuning"])
    if "profile" in report:
        _print_profile(report["profile"])
        click.echo()
        if trace:
            print_heading("Trace", f"{trace}, which https://ui.perfetto.dev opens")
        else:
            click.echo("Add --trace FILE.json for a timeline that Perfetto opens.")


def _print_tuning(tuning: Mapping[str, Any]) -> None:
    medians, quickest = tuning["median_seconds"], tuning["quickest"]
    click.echo()
    print_heading("Back ends", "the median call on each")
    rows = [(name, duration(median), f"{median / medians[quickest]:.2f}x") for name, median in medians.items()]
    rows += [(name, "not installed", f"pip install 'tensorlet[{name}]'") for name in tuning["not_installed"]]
    print_table(rows, "lrl")
    if quickest == backends.cpu_backends()[0]:
        click.echo(f"  The quickest is {quickest}, which is the default.")
    else:
        click.echo(f'  The quickest is {quickest}. Ask for it with --backend {quickest}, or backend="{quickest}".')


def _print_profile(profile: Mapping[str, list[dict[str, Any]]]) -> None:
    total = sum(row["seconds"] for row in profile["backends"]) or 1
    for title, key, align in (
        ("By back end", "backends", "l"),
        ("By region", "regions", "rlr"),
        ("By op", "ops", "llr"),
    ):
        rows = profile[key]
        if not rows:
            continue
        columns = [column for column in rows[0] if column != "seconds"]
        click.echo()
        print_heading(title, f"the slowest {_MAX_ROWS} of {len(rows)}" if len(rows) > _MAX_ROWS else "")
        cells = [
            (*(row[column] for column in columns), duration(row["seconds"]), f"{row['seconds'] / total:.1%}")
            for row in rows[:_MAX_ROWS]
        ]
        print_table(cells, f"{align}rr", (*columns, "time", "share"))
