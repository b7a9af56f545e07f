"""`tl.math.special`: Bessel functions and integrals."""

from tensorlet.api.factories import name_functions, unary
from tensorlet.api.math.elementwise import bessel_i0, bessel_i0e, bessel_i1, bessel_i1e

__all__ = [
    "bessel_i0",
    "bessel_i0e",
    "bessel_i1",
    "bessel_i1e",
    "bessel_j0",
    "bessel_j1",
    "bessel_k0",
    "bessel_k0e",
    "bessel_k1",
    "bessel_k1e",
    "dawsn",
    "expint",
    "fresnel_cos",
    "fresnel_sin",
    "spence",
]

bessel_j0 = unary("BesselJ0")
bessel_j1 = unary("BesselJ1")
bessel_k0 = unary("BesselK0")
bessel_k0e = unary("BesselK0e")
bessel_k1 = unary("BesselK1")
bessel_k1e = unary("BesselK1e")
dawsn = unary("Dawsn")
expint = unary("Expint")
fresnel_cos = unary("FresnelCos")
fresnel_sin = unary("FresnelSin")
spence = unary("Spence")
name_functions(globals())
