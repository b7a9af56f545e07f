"""Turns a region into a LiteRT model."""

from tensorlet.compiler import cost
from tensorlet.compiler.backends.backend import Backend
from tensorlet.compiler.backends.xnnpack import schema
from tensorlet.compiler.backends.xnnpack.fusion import fuse
from tensorlet.compiler.backends.xnnpack.graph import MOST_AXES, Graph, Value, in_order, sizes_of
from tensorlet.compiler.options import Options
from tensorlet.core import dtypes, shapes
from tensorlet.core.environment import Runner
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function

FLOAT = (dtypes.float32,)

# LiteRT counts the bytes of some tensors in 32 bits.
_MOST_ELEMENTS = 1 << 28
# Below this many operations, waking a second thread takes longer than it saves.
_LEAST_THREADED_OPERATIONS = 2_000_000


class Xnnpack(Backend):
    name = "xnnpack"

    def can_hold(self, fact: Fact) -> bool:
        """Every size must be known. Integers serve only as constants: sizes, axes and positions."""
        size = shapes.size(fact.shape)
        if size is None or size > _MOST_ELEMENTS or (fact.rank or 0) > MOST_AXES or fact.dtype not in self.dtypes:
            return False
        return fact.value is not None if fact.dtype.is_integer else size > 0

    def compile(self, region: Function, options: Options) -> Runner:
        # Choosing among back ends needs only the table, so the engine's libraries wait until now.
        from tensorlet.compiler.backends.xnnpack import flatbuffer, interpreters

        inputs, outputs, probes = self.graph_of(region)
        values = in_order([*inputs, *probes, *outputs])
        index = {value: position for position, value in enumerate(values)}
        results, checks = [index[value] for value in outputs], [index[value] for value in probes]
        model = flatbuffer.write(values, range(len(inputs)), sorted({*results, *checks}))
        threads = options.thread_count if cost.total_operations(region) >= _LEAST_THREADED_OPERATIONS else 1
        return interpreters.Pool(model, results, checks, threads).run

    def graph_of(self, region: Function) -> tuple[list[Value], list[Value], list[Value]]:
        """The inputs, the outputs, and the probes for NaN."""
        graph = Graph()
        inputs = [Value(sizes_of(param.fact), param.fact.dtype) for param in region.params]
        outputs, probes = self.lower(graph, region, inputs), list(graph.probes.values())
        fuse([*outputs, *probes])
        return inputs, outputs, probes


BACKEND = Xnnpack(schema.TENSOR_TYPES)
lowering = BACKEND.lowering
