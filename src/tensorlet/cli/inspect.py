"""`tensorlet inspect`: what a model holds, and whether and where it would run."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import click

from tensorlet.cli import inputs, samples
from tensorlet.cli.report import describe_model
from tensorlet.cli.request import Request, model_parameters
from tensorlet.cli.tables import print_heading, print_table
from tensorlet.cli.text import count, json_option, print_json
from tensorlet.model.samples import Sizes

_KINDS = {"saved_model": "SavedModel", "meta_graph": "MetaGraph", "graph_def": "GraphDef"}
_MAX_ROWS = 10
_MAX_DEFAULT_WIDTH = 40
_MAX_OPS_OF_A_REGION = 4


@click.command(epilog=inputs.HELP)
@model_parameters
@samples.batch_option
@samples.shape_option
@click.option("--all", "is_full", is_flag=True, help="Cut no list short.")
@json_option
def inspect(request: Request, batch: int, shapes: dict[str, tuple[int, ...]], is_full: bool, as_json: bool) -> None:
    """Show MODEL's tags, signatures, variables and ops, those that are not supported, and what runs on which back end.

    The back ends depend on the shapes of the inputs, which are made up unless they are given. Each function is
    called once with them, and said to run only if that succeeds.
    """
    if request.device:
        raise click.UsageError("--device cannot be inspected; --backend xla shows what a GPU would run")
    report = describe_model(request, Sizes(batch, shapes))
    if as_json:
        print_json(report)
        return
    for number, graph in enumerate(report["graphs"]):
        facts = [_KINDS[report["kind"]]]
        facts += [f"tags {','.join(graph['tags'])}"] if graph["tags"] else []
        facts += [f"written by TensorFlow {graph['tensorflow_version']}"] if graph["tensorflow_version"] else []
        if number:
            click.echo()
        print_heading(report["model"], ", ".join(facts))
        _print_graph(graph, None if is_full else _MAX_ROWS)


def _print_graph(graph: Mapping[str, Any], most: int | None) -> None:
    for name, function in graph["signatures"].items():
        _print_function(f"Signature {name}", "", function, most)
    if graph["endpoints"]:
        _print_function("Graph", "its placeholders, and tensors to --fetch", graph["endpoints"], most)

    variables = sorted(graph["variables"], key=lambda variable: (variable["optimizer"], -(variable["size"] or 0)))
    values = count(sum(variable["size"] or 0 for variable in variables), "value")
    _section("Variables", f"{len(variables):,}, with {values}" if variables else "none")
    _print_some([(each["name"], each["type"], "optimiser" * each["optimizer"]) for each in variables], "lll", most)

    _section("Ops", f"{count(sum(graph['ops'].values()), 'node')} of {count(len(graph['ops']), 'type')}")
    _print_some([(op, f"{number:,}") for op, number in graph["ops"].items()], "lr", most)

    missing = graph["missing_ops"]
    _section("Unsupported ops", "they stop only the outputs that need them" if missing else "none")
    print_table([(op, f"{graph['ops'][op]:,}") for op in missing], "lr")


def _print_function(title: str, remark: str, function: Mapping[str, Any], most: int | None) -> None:
    _section(title, remark)
    rows = []
    for name, spec in function["inputs"].items():
        features = function["features"].get(name, {})
        rows.append(("input", name, spec, "tf.Example" if features else ""))
        rows += [("  feature", key, feature["type"], _need(feature)) for key, feature in features.items()]
    outputs = [("output", name, spec, "") for name, spec in function["outputs"].items()]
    _print_some(rows + outputs, "llll", most and len(rows) + most)
    if function["problem"]:
        print_table([("cannot run:", function["problem"])], "ll")
    elif plan := function["plan"]:
        shapes = ", ".join(f"{name} {spec}" for name, spec in list(plan["inputs"].items())[:_MAX_OPS_OF_A_REGION])
        more = ", ..." if len(plan["inputs"]) > _MAX_OPS_OF_A_REGION else ""
        click.echo()
        verb = "compiles" if function["call_problem"] else "runs"
        print_table([(f"{verb}, for {shapes}{more}, as:" if shapes else f"{verb} as:",)], "l")
        regions = [(part["backend"], count(part["nodes"], "node"), _ops(part["ops"], most)) for part in plan["regions"]]
        _print_some(regions or [("no engine", "0 nodes", "nothing is left to compute")], "lrl", most)
        if function["call_problem"]:
            print_table([("did not run:", function["call_problem"])], "ll")
    elif function["plan_problem"]:
        print_table([("no plan:", function["plan_problem"])], "ll")


def _need(feature: Mapping[str, Any]) -> str:
    if feature["default"] is not None:
        return f"default {textwrap.shorten(json.dumps(feature['default'], ensure_ascii=False), _MAX_DEFAULT_WIDTH)}"
    return "required" if feature["required"] else "optional"


def _ops(ops: Mapping[str, int], most: int | None) -> str:
    listed = [f"{number} {op}" for op, number in ops.items()]
    is_cut = most is not None and len(listed) > _MAX_OPS_OF_A_REGION
    return ", ".join([*listed[:_MAX_OPS_OF_A_REGION], "..."] if is_cut else listed)


def _section(title: str, remark: str) -> None:
    click.echo()
    print_heading(title, remark)


def _print_some(rows: Sequence[Sequence[str]], align: str, most: int | None) -> None:
    print_table(rows[:most], align)
    if most is not None and len(rows) > most:
        click.echo(f"  and {len(rows) - most:,} more, which --all shows")
