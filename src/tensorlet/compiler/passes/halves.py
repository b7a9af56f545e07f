"""Engines without half precision run such ops as TensorFlow's CPU does: in float32, with each result rounded."""

from tensorlet.compiler.passes.builder import ANY_OP, Builder, Site, made_by, rule
from tensorlet.core import dtypes, registry
from tensorlet.core.apply import apply, emit, raw
from tensorlet.core.ir import Node
from tensorlet.core.tensor import Tensor

_HALVES = (dtypes.float16, dtypes.bfloat16)
_NEVER_WIDENED = {
    # TensorFlow rounds these after every step, which a long sum shows.
    *("Cumsum", "Cumprod", "UnsortedSegmentSum", "UnsortedSegmentProd", "SegmentSum", "SegmentProd", "SegmentMean"),
    *("ScatterNd", "TensorScatterAdd", "TensorScatterSub"),
    # These start from their dtype's extreme.
    *("UnsortedSegmentMax", "UnsortedSegmentMin", "Dilation2D"),
    # It reads no element, and other rules move it to before a cast.
    "Shape",
}


def _can_round(builder: Builder) -> bool:
    return builder.backend is not None and "_TlRound" in builder.backend.lowerings


@rule(ANY_OP)
def _widen(builder: Builder, site: Site) -> list[Tensor] | None:
    half = site.attrs.get("T")
    if half not in _HALVES or site.op in _NEVER_WIDENED or builder.backend is None or not _can_round(builder):
        return None
    op = registry.lookup(site.op)
    if op.stateful or op.function_attrs or not (op.decomposition or op.name in builder.backend.lowerings):
        return None
    if builder.backend.supports(Node("", op.name, (), site.attrs, facts=site.facts), [x.fact for x in site.inputs]):
        return None
    typed = {arg.type_attr for arg in op.signature.inputs + op.signature.outputs}
    allowed = op.signature.attrs["T"].allowed
    if (allowed and dtypes.float32 not in allowed) or any(
        name != "T" and site.attrs.get(name or "") is half for name in typed
    ):
        return None
    inputs = [raw.Cast(x, DstT=dtypes.float32) if x.dtype is half else x for x in site.inputs]
    outputs = emit(op, inputs, {**site.attrs, "T": dtypes.float32})
    return [raw.Cast(y, DstT=half) if fact.dtype is half else y for y, fact in zip(outputs, site.facts, strict=True)]


@rule("Cast")
def _round_in_place(builder: Builder, site: Site) -> Tensor | None:
    """A cast to half precision and another from it need no tensor of that type between them."""
    half, narrowing = site.attrs["SrcT"], made_by(site.inputs[0], "Cast")
    if half not in _HALVES or narrowing is None or narrowing.attrs["Truncate"] or not _can_round(builder):
        return None
    source = narrowing.inputs[0]
    if source.dtype not in (dtypes.float32, dtypes.int32, dtypes.uint8, dtypes.bool_):
        return None
    rounded = apply("_TlRound", raw.Cast(source, DstT=dtypes.float32), to=half)
    return raw.Cast(rounded, DstT=site.attrs["DstT"], Truncate=site.attrs["Truncate"])  # type: ignore[no-any-return]
