"""Reverse-mode differentiation, which adds the gradients to a graph as more nodes.

The gradient of a variable's handle is a tensor like its value, and that of a list is a list of the
same length, whose unwritten elements are zeros.
"""

from graphops.autodiff import control, lists  # noqa: F401  (They register their rules.)
from graphops.autodiff.interface import gradients

__all__ = ["gradients"]
