"""Passes over functions. Each replays its input through a `Builder`, which simplifies ops as they are applied."""

from collections.abc import Sequence

from tensorlet.compiler.backends import Backend
from tensorlet.compiler.passes import (  # noqa: F401  (they register rules)
    algebra,
    attention,
    block_lstm,
    broadcasts,
    control,
    dilation,
    embeddings,
    fusion,
    halves,
    layout,
    lists,
    loops,
    open_sizes,
    patterns,
    preconditions,
    ragged,
    training,
)
from tensorlet.compiler.passes.builder import Builder, Stage
from tensorlet.compiler.passes.padding import skip_padding
from tensorlet.compiler.passes.positions import skip_unread_positions
from tensorlet.compiler.passes.siblings import merge_siblings
from tensorlet.compiler.passes.subsampling import skip_unread_pixels
from tensorlet.compiler.passes.variables import Assumptions, Variables
from tensorlet.core.environment import Environment
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function


def specialize(
    function: Function, facts: Sequence[Fact], env: Environment, backend: Backend | None
) -> tuple[Function, Assumptions]:
    """Inlines, folds and decomposes for these inputs. Every node of the result knows its facts."""
    variables = Variables(function)
    while True:
        variables.begin()
        program = Builder(env, backend, Stage.SPECIALIZE, variables).rebuild(function, facts)
        if variables.settle():
            return program, variables.assumptions


def rewrite(program: Function, env: Environment, backend: Backend) -> Function:
    """Applies the rules that need to know how often each tensor is used."""
    facts = [param.fact for param in program.params]
    needed = skip_unread_positions(skip_unread_pixels(program))
    fused = merge_siblings(Builder(env, backend, Stage.FUSE).rebuild(needed, facts))
    return skip_padding(fused) if "_TlFindPadding" in backend.lowerings else fused
