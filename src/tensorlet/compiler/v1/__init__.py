"""Rewrites what is particular to TF1 graphs, so that every function can be replayed node by node."""

from tensorlet.compiler.v1 import references
from tensorlet.compiler.v1.building import CONTROL_FLOW, UnstructuredError
from tensorlet.core import logs, registry
from tensorlet.core.ir import Function

__all__ = ["normalize"]

# Few graphs have tensor arrays or control flow, so the modules for those are imported on first use.
registry.add_index({"_TlDataflow": [f"{__name__}.dataflow"]})


def normalize(function: Function) -> Function:
    """Makes reads of references explicit, tensor arrays lists, and Switch and Merge nodes If and While.

    The nodes must be in `ir.ordered` order. A function that needs none of this is returned as it is.
    """
    if any(node.op in ("TensorArray", "TensorArrayV2", "Stack") for node in function.body.nodes):
        from tensorlet.compiler.v1 import old_arrays

        function = old_arrays.upgrade(function)
    function = references.make_reads_explicit(function)
    op_types = {node.op for node in function.body.nodes}
    if "TensorArrayV3" in op_types:
        from tensorlet.compiler.v1 import arrays

        function = arrays.to_lists(function)
    if op_types.isdisjoint(CONTROL_FLOW):
        return function
    from tensorlet.compiler.v1 import dataflow, loops

    try:
        return loops.structure(function)
    except UnstructuredError as reason:
        logs.get_logger(__name__).info("Interpreting the control flow of %r: %s", function.name, reason)
        return dataflow.wrap(function)
