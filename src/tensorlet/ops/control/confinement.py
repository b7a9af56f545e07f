"""The op that carries a model's file policy to wherever its function runs."""

from tensorlet.core.dtypes import Array
from tensorlet.core.environment import FilePolicy, KernelContext
from tensorlet.core.ir import Function
from tensorlet.core.kernels import interpreting_environment
from tensorlet.core.registry import no_gradient, op


class _Narrowed(FilePolicy):
    """Allows only what the surrounding policy allows too, so a file that holds this op gains nothing by it."""

    def __init__(self, outer: FilePolicy, folders: tuple[str, ...], checkpoints: tuple[str, ...]) -> None:
        trusted = [prefix for prefix in checkpoints if outer.allow_all or prefix in outer.checkpoints]
        super().__init__(folders=folders, checkpoints=trusted)
        self._outer = outer

    def check_read(self, path: str) -> None:
        super().check_read(path)
        self._outer.check_read(path)


@op(
    "_TlConfined(args: Tin) -> (output: Tout)",
    "Tin: list(type) >= 0; Tout: list(type) >= 0; f: func; folders: list(string); checkpoints: list(string)",
)
def confined(
    args: list[Array], *, f: Function, folders: tuple[str, ...], checkpoints: tuple[str, ...], ctx: KernelContext
) -> list[Array]:
    files = _Narrowed(ctx.env.files, folders, checkpoints)
    return interpreting_environment(resources=ctx.env.resources, files=files).prepare(f)(*args)


no_gradient("_TlConfined")
