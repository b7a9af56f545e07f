"""Reverse-mode differentiation. The rules of single ops live with the ops; this package strings them together."""

from tensorlet.autodiff import branches, calls, loops  # noqa: F401  (they register how their ops are recorded)
from tensorlet.autodiff.checker import check_gradient
from tensorlet.autodiff.custom import custom_gradient
from tensorlet.autodiff.graphs import gradients
from tensorlet.autodiff.tape import GradientTape, UnconnectedGradients

__all__ = ["GradientTape", "UnconnectedGradients", "check_gradient", "custom_gradient", "gradients"]
