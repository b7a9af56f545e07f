"""Lowerings of the ops that leave a batch's padding out of its layers."""

from tensorlet.compiler.backends.native.assembler import Assembler, Value
from tensorlet.compiler.backends.native.table import FLOATS, lowering

lowering("_TlPackTokens", types=FLOATS)(lambda code, *inputs: code.emit("move_tokens", inputs, False))
lowering("_TlUnpackTokens", types=FLOATS)(lambda code, *inputs: code.emit("move_tokens", inputs, True))


@lowering("_TlFindPadding")
def _find_padding(
    code: Assembler,
    x: Value,
    masks: list[Value],
    weights: list[Value],
    *,
    gap: float,
    reads_first: bool,
    reads_last: bool,
) -> Value:
    return code.emit("find_padding", [x, *masks, *weights], len(masks), float(gap), reads_first, reads_last)
