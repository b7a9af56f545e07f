"""The native back end: lowers a region to a flat program of the C kernels in `tensorlet.native`.

Every first call loads all these modules, so they import a rarely used op family only inside the lowering that needs it.
"""

from tensorlet.compiler.backends.native import (  # noqa: F401  (they register lowerings)
    arrays,
    control,
    crosses,
    fourier,
    images,
    lists,
    padded_tokens,
    parsing,
    pointwise,
    pools,
    products,
    ragged_variants,
    random,
    ranking,
    reductions,
    resampling,
    scatters,
    sequences,
    sparse,
    strings,
    tokenizers,
)
from tensorlet.compiler.backends.native.table import BACKEND

__all__ = ["BACKEND"]
