"""The description of one eager op."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tensorlet.core import apply, registry, signature
from tensorlet.core.tensor import Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class EagerOp:
    """An op with its flat inputs and its attributes, as a custom device receives it."""

    name: str
    inputs: tuple[Tensor, ...] = ()
    attrs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    device: str = ""
    """The device that was asked for, if any."""

    def replace(self, **changes: Any) -> "EagerOp":
        """The op with other `inputs`, `attrs` or `device`."""
        return dataclasses.replace(self, **changes)

    def with_attrs_of(self, other: "EagerOp") -> "EagerOp":
        """The op with those of the other's attributes that it lacks."""
        return self.replace(attrs={**other.attrs, **self.attrs})

    def run(self) -> list[Tensor]:
        """Applies the op on its device, and gives its flat outputs."""
        op = registry.lookup(self.name)
        with apply.device(None), apply.device(self.device):
            arguments = self.inputs
            if op.has_list_inputs:
                arguments = tuple(signature.group(op.signature.inputs, op.signature.complete(self.attrs), self.inputs))
            return apply.emit(op, *apply.bind(op, arguments, dict(self.attrs)))
