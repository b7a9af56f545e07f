"""Turns the `_Mkl` ops in a function back into ordinary ones.

With oneDNN on, as it is by default on most x86 machines, TensorFlow's client puts them into every part that it sends.
"""

from typing import Any

from tensorlet import proto
from tensorlet.core import registry

# The last input of these is a workspace, which only oneDNN's kernels make or need.
_WITH_WORKSPACE = ("MaxPoolGrad", "MaxPool3DGrad", "LRNGrad")
# Fusions for which there is no op: the op that they start with.
_CHAINS = {"FusedConv3D": "Conv3D", "FusedBatchMatMulV2": "BatchMatMulV2"}
_BINARY = ("BiasAdd", "Add", "Mul")
_UNARY = ("Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid")


def undo(definition: proto.FunctionDef) -> None:
    """Rewrites a function's oneDNN ops in place. A node that it does not know stays, to be refused by name."""
    moved: dict[str, str] = {}
    for node in list(definition.node_def):
        if node.op.startswith("_Mkl"):
            _Rewrite(definition, node, moved).run()
    for node in definition.node_def if moved else ():
        node.input[:] = [moved.get(edge, edge) for edge in node.input]
    definition.ret.update({name: moved[edge] for name, edge in definition.ret.items() if edge in moved})


class _Rewrite:
    def __init__(self, definition: proto.FunctionDef, node: proto.NodeDef, moved: dict[str, str]) -> None:
        self._definition = definition
        self._node = node
        self._moved = moved
        self._inputs = [edge for edge in node.input if not edge.startswith("^")]
        self._controls = [edge for edge in node.input if edge.startswith("^")]
        node.attr["T"].type = node.attr["T"].type or proto.DT_FLOAT

    def run(self) -> None:
        node, inputs = self._node, self._inputs
        name = node.op.removeprefix("_Mkl").removeprefix("Native")
        if not inputs or name.startswith("Quantized"):  # Those have attributes and rounding of their own.
            return
        if name.startswith("PadWith") and len(inputs) > 2:
            name = name.removeprefix("PadWith")
            inputs[0] = self._add("Pad", inputs[0], inputs.pop())
        if name == "Conv2DWithBias":
            name, node.attr["num_args"].i = "FusedConv2D", 1
            node.attr["fused_ops"].list.s[:] = [b"BiasAdd"]
        if name == "FusedConv2D":
            node.attr["TArgs"].list.type[:] = [node.attr["T"].type] * len(inputs[2:])

        if name == "Swish":
            self._replace_with("activations", "Mul", inputs[0], self._add("Sigmoid", inputs[0]))
        elif name == "FusedMish":
            self._replace_with("activations", "Mul", inputs[0], self._add("Tanh", self._add("Softplus", inputs[0])))
        elif name in _CHAINS and len(inputs) > 1:
            self._unchain(_CHAINS[name])
        elif name == "Conv2DBackpropFilterWithBias":
            self._moved[f"{node.name}:bias_grad:0"] = self._add("BiasAddGrad", inputs[-1])
            self._become("Conv2DBackpropFilter", *inputs)
        elif op := registry.find(name) or registry.find(f"_{name}"):
            self._become(op.name, *(inputs[:3] if name in _WITH_WORKSPACE else inputs))

    def _unchain(self, first: str) -> None:
        attrs, (x, y, *extra) = self._node.attr, self._inputs
        steps = [step.decode(errors="replace") for step in attrs["fused_ops"].list.s]
        if sum(step in _BINARY for step in steps) != len(extra) or not set(steps) <= {*_BINARY, *_UNARY}:
            return
        edge = self._add(first, x, y)
        layout = proto.AttrValue(
            s=b"NCHW" if "data_format" in attrs and attrs["data_format"].s == b"NCDHW" else b"NHWC"
        )
        slope = {"alpha": attrs["leakyrelu_alpha"]} if "leakyrelu_alpha" in attrs else {}
        for step in steps:
            edge = self._add(step, edge, *([extra.pop(0)] if step in _BINARY else []), data_format=layout, **slope)
        self._become("Identity", edge)

    def _add(self, op: str, *inputs: str, **attrs: Any) -> str:
        """A new node, which takes from the old one whatever attributes it has in common with it."""
        nodes, given = self._definition.node_def, {**self._node.attr, **attrs}
        name = f"{self._node.name}/unfused_{len(nodes)}"
        nodes.add(name=name, op=op, input=[*inputs, *self._controls], device=self._node.device, attr=given)
        return _first_output(name, op)

    def _become(self, op: str, *inputs: str) -> None:
        self._node.op, self._node.input[:] = op, [*inputs, *self._controls]

    def _replace_with(self, output: str, op: str, *inputs: str) -> None:
        self._moved[f"{self._node.name}:{output}:0"] = _first_output(self._node.name, op)
        self._become(op, *inputs)


def _first_output(node: str, op: str) -> str:
    return f"{node}:{registry.lookup(op).signature.outputs[0].name}:0"
