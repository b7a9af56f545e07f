"""Rewrites what is particular to TF1 graphs, so that every function can be replayed node by node."""

from tensorlet.compiler.v1 import arrays, dataflow, loops, references
from tensorlet.compiler.v1.building import CONTROL_FLOW, UnstructuredError
from tensorlet.core import logs
from tensorlet.core.ir import Function

__all__ = ["normalize"]


def normalize(function: Function) -> Function:
    """Makes reads of references explicit, tensor arrays lists, and Switch and Merge nodes If and While.

    The nodes must be in `ir.ordered` order. A function that needs none of this is returned as it is.
    """
    function = references.make_reads_explicit(function)
    op_types = {node.op for node in function.body.nodes}
    if "TensorArrayV3" in op_types:
        function = arrays.to_lists(function)
    if op_types.isdisjoint(CONTROL_FLOW):
        return function
    try:
        return loops.structure(function)
    except UnstructuredError as reason:
        logs.get_logger(__name__).info("Interpreting the control flow of %r: %s", function.name, reason)
        return dataflow.wrap(function)
