"""All that is needed to write a custom op: its base class, ports, attrs, dtypes, shapes and kernels."""

from graphops.kernels.user import kernel_for
from ops_registry.core import (
    Array,
    DTypeAttr,
    Gradients,
    Input,
    Inputs,
    IntsAttr,
    Operation,
    ShapeAttr,
    Spec,
    StringsAttr,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    outputs,
    port,
    shapes,
)
from ops_registry.math.elementwise import Elementwise

__all__ = [
    "Array",
    "DTypeAttr",
    "Elementwise",
    "Gradients",
    "Input",
    "Inputs",
    "IntsAttr",
    "Operation",
    "ShapeAttr",
    "Spec",
    "StringsAttr",
    "Tensor",
    "TypeVariable",
    "attr",
    "dtypes",
    "kernel_for",
    "output",
    "outputs",
    "port",
    "shapes",
]
