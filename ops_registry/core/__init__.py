"""What every op family builds on, gathered for one import."""

from ops_registry.core import dtypes, shapes
from ops_registry.core.arrays import precise
from ops_registry.core.definition.attrs import FunctionAttr, FunctionsAttr, TensorAttr
from ops_registry.core.definition.fields import (
    DTypeAttr,
    DTypesAttr,
    FloatsAttr,
    Input,
    Inputs,
    IntsAttr,
    ShapeAttr,
    ShapesAttr,
    StringsAttr,
    TypeList,
    TypeVariable,
    attr,
    index_type,
    output,
    outputs,
    port,
)
from ops_registry.core.dtypes import Array
from ops_registry.core.errors import InvalidArgumentError, UnimplementedError
from ops_registry.core.operand import Operand, TensorLike
from ops_registry.core.operation import Gradients, Operation
from ops_registry.core.shapes import Dims
from ops_registry.core.spec import NotKnown, Spec
from ops_registry.core.tensor import Tensor

__all__ = [
    "Array",
    "DTypeAttr",
    "DTypesAttr",
    "Dims",
    "FloatsAttr",
    "FunctionAttr",
    "FunctionsAttr",
    "Gradients",
    "Input",
    "Inputs",
    "IntsAttr",
    "InvalidArgumentError",
    "NotKnown",
    "Operand",
    "Operation",
    "ShapeAttr",
    "ShapesAttr",
    "Spec",
    "StringsAttr",
    "Tensor",
    "TensorAttr",
    "TensorLike",
    "TypeList",
    "TypeVariable",
    "UnimplementedError",
    "attr",
    "dtypes",
    "index_type",
    "output",
    "outputs",
    "port",
    "precise",
    "shapes",
]
