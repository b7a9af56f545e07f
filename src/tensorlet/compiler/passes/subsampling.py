"""Where an image is read only at every n-th pixel, as between the stages of a ResNet, computes only those pixels."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from tensorlet.core import dtypes, ir, registry, shapes
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import Tag
from tensorlet.ops.nn.windows import Windows, sliding_of

_UNIT = (1, 1)


def skip_unread_pixels(program: Function) -> Function:
    """The facts of the changed nodes are stale, so the result has to be replayed."""
    facts = ir.facts_by_edge(program)
    steps = _thinned_nodes(program, facts)
    if not steps:
        return program
    nodes = [new for node in program.body.nodes for new in _rewritten(node, steps, facts)]
    return program.with_body(nodes, program.body.results)


def _windows(node: Node, facts: Mapping[Edge, Fact]) -> Windows | None:
    """For a plain convolution or max pool of an image whose sizes are known."""
    if node.op not in ("Conv2D", "MaxPool") or node.attrs["data_format"] != "NHWC":
        return None
    attrs, x, result = node.attrs, facts[node.inputs[0]], facts[node.name, 0]
    if not (_is_image(x) and _is_image(result)) or max(attrs.get("dilations", _UNIT)) > 1:
        return None
    if attrs["strides"][3] > 1:  # It pools the channels.
        return None
    kernel = shapes.known(attrs.get("ksize", ())[1:3] or (facts[node.inputs[1]].shape or (None,))[:2])
    sliding = sliding_of(
        attrs["strides"], attrs["padding"], "NHWC", None, attrs["explicit_paddings"], attrs.get("ksize")
    )
    return sliding.place((x.shape or ())[1:3], kernel) if kernel else None


def _is_image(fact: Fact) -> bool:
    return fact.dtype is dtypes.float32 and fact.rank == 4 and None not in (fact.shape or ())[1:]


def _picks_pixels(windows: Windows | None) -> bool:
    return windows is not None and windows.kernel == _UNIT and not any(windows.before + windows.after)


def _images_of_pointwise(node: Node, facts: Mapping[Edge, Fact]) -> list[Edge] | None:
    """The inputs that vary from pixel to pixel, if the node works on each pixel by itself."""
    if not registry.lookup(node.op).tags & Tag.POINTWISE or not _is_image(result := facts[node.name, 0]):
        return None
    varying = [edge for edge in node.inputs if (sizes := facts[edge].shape) is None or set(sizes[-3:-1]) - {1}]
    are_whole = all(_is_image(facts[edge]) and facts[edge].shape == result.shape for edge in varying)
    return varying if are_whole and len(node.facts or ()) == 1 else None


def _thinned_nodes(program: Function, facts: Mapping[Edge, Fact]) -> dict[str, int]:
    """The nodes that need give only every n-th pixel, each with its n."""
    read_at: dict[Edge, set[int]] = collections.defaultdict(set, {edge: {1} for edge in program.body.results})
    steps = {}
    for node in reversed(program.body.nodes):
        windows, wanted = _windows(node, facts), read_at[node.name, 0]
        step = min(wanted) if len(wanted) == 1 else 1
        sparse: dict[Edge, int] = {}
        if windows and _picks_pixels(windows) and windows.strides[0] == windows.strides[1] > 1:
            sparse = {node.inputs[0]: windows.strides[0]}
        elif step > 1 and windows and node.op == "Conv2D" and windows.strides == _UNIT:
            steps[node.name], sparse = step, {node.inputs[0]: step} if _picks_pixels(windows) else {}
        elif step > 1 and (images := _images_of_pointwise(node, facts)):
            steps[node.name], sparse = step, dict.fromkeys(images, step)
        for position, edge in enumerate(node.inputs):
            read_at[edge].add(1 if windows and position else sparse.get(edge, 1))
    for node in program.body.nodes:  # Nothing is gained unless a convolution comes first.
        if node.name in steps and node.op != "Conv2D" and not any(name in steps for name, _ in node.inputs):
            del steps[node.name]
    return steps


def _rewritten(node: Node, steps: Mapping[str, int], facts: Mapping[Edge, Fact]) -> Iterator[Node]:
    step, windows = steps.get(node.name), _windows(node, facts)
    if windows and node.inputs[0][0] in steps:
        yield dataclasses.replace(node, attrs={**node.attrs, "strides": (1, 1, 1, 1)})
    elif windows and step:
        margins = (0, 0, *(n for pair in zip(windows.before, windows.after, strict=True) for n in pair), 0, 0)
        padding = {"padding": "EXPLICIT", "explicit_paddings": margins} if any(margins) else {}
        yield dataclasses.replace(node, attrs={**node.attrs, **padding, "strides": (1, step, step, 1)})
    elif step:
        whole = [edge for edge in dict.fromkeys(_images_of_pointwise(node, facts) or ()) if edge[0] not in steps]
        picked = {edge: (f"{node.name}/picked_{number}", 0) for number, edge in enumerate(whole)}
        for edge, (name, _) in picked.items():
            yield from _picker(name, edge, (facts[edge].shape or ())[3] or 0, step, node.origin)
        yield dataclasses.replace(node, inputs=tuple(picked.get(edge, edge) for edge in node.inputs))
    else:
        yield node


def _picker(name: str, image: Edge, channels: int, step: int, origin: Node | None) -> Iterator[Node]:
    """Unlike a strided slice, a depthwise convolution has a quick kernel in every engine's own layout."""
    yield Node(
        f"{name}/ones", "Const", attrs={"value": np.ones((1, 1, channels, 1), np.float32), "dtype": dtypes.float32}
    )
    op = registry.lookup("DepthwiseConv2dNative")
    attrs = op.signature.complete({"T": dtypes.float32, "strides": (1, step, step, 1), "padding": "VALID"})
    yield Node(name, op.name, (image, (f"{name}/ones", 0)), attrs, origin=origin)
