"""`tl.nn.experimental`: dropout with other sources of noise."""

from typing import Any

from tensorlet.api import dispatch, random
from tensorlet.api.nn.activations import dropped
from tensorlet.core.tensor import Tensor

__all__ = ["general_dropout", "stateless_dropout"]


@dispatch.overridable
def stateless_dropout(
    x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None, name: str | None = None
) -> Tensor:
    def uniform(shape: Any, dtype: Any) -> Any:
        return random.stateless_uniform(shape, seed, dtype=dtype, alg=rng_alg or "auto_select")

    return dropped(x, rate, noise_shape, uniform, name)


def general_dropout(
    x: Any, rate: Any, uniform_sampler: Any, noise_shape: Any = None, name: str | None = None
) -> Tensor:
    return dropped(x, rate, noise_shape, uniform_sampler, name)
