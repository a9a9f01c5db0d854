"""The activations of neural networks."""

from graphops.cpu.jit import Vector, where
from graphops.cpu.kernels import exponentials
from graphops.cpu.kernels.formulas.table import formula
from ops_registry.core.dtypes import FLOATS


@formula("Sigmoid", on=FLOATS)
def sigmoid(x: Vector) -> Vector:
    return exponentials.sigmoid(x)


@formula("Tanh", on=FLOATS)
def tanh(x: Vector) -> Vector:
    return exponentials.tanh(x)


@formula("Relu")
def relu(x: Vector) -> Vector:
    return where(x < 0, 0, x)
