"""Recognising GELU, SiLU and hard-swish, which a graph spells out as `x` times a gate of several ops."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from ops_registry import Operation, Tensor, ops

_MOST_NODES = 12
_GATES = ops.Erf, ops.Erfc, ops.Relu6, ops.Sigmoid, ops.Tanh
_FORMULAS = {
    "Sigmoid(x)*x": "Silu",
    "0.1666667*Relu6((3+x))*x": "HardSwish",
    "0.5*Erfc(-0.7071068*x)*x": "Gelu",
    "0.5*(1+Erf(0.7071068*x))*x": "GeluByErf",
    "0.5*(1+Tanh(0.7978846*(0.044715*x*x*x+x)))*x": "GeluByTanh",
}


class _Monomial(NamedTuple):
    """An expression in a form that does not depend on how its products are ordered or grouped."""

    coefficient: float
    factors: tuple[str, ...] = ()

    def __str__(self) -> str:
        number = [] if self.factors and self.coefficient == 1 else [f"{self.coefficient:.7g}"]
        return "*".join([*number, *sorted(self.factors)])


def find_gated_activation(
    x: Tensor, readers: Callable[[Tensor], Sequence[Operation]]
) -> tuple[str, list[Operation]] | None:
    """Return the formula that alone reads `x`, if there is one, and its nodes, of which the last gives its result."""
    known, nodes, waiting = {x: _Monomial(1, ("x",))}, list[Operation](), dict.fromkeys(readers(x))
    while len(nodes) < _MOST_NODES:
        ready = ((op, expression) for op in waiting if (expression := _expression(op, known)))
        if (found := next(ready, None)) is None:
            return None
        op, known[op.as_tensor()] = found
        nodes.append(op)
        del waiting[op]
        if not waiting and (name := _FORMULAS.get(str(known[op.as_tensor()]))):
            return name, nodes
        if not (following := readers(op.as_tensor())):
            return None
        waiting |= dict.fromkeys(following)
    return None


def _expression(op: Operation, known: dict[Tensor, _Monomial]) -> _Monomial | None:
    operands = [known.get(tensor) or _constant(tensor) for tensor in op.input_tensors]
    if len(terms := [operand for operand in operands if operand]) < len(operands):
        return None
    if type(op) is ops.Mul or type(op) is ops.Square:
        terms *= 2 // len(terms)
        return _Monomial(prod(term.coefficient for term in terms), terms[0].factors + terms[1].factors)
    if type(op) is ops.RealDiv and not terms[1].factors and terms[1].coefficient:
        return _Monomial(terms[0].coefficient / terms[1].coefficient, terms[0].factors)
    if type(op) is ops.Neg:
        return _Monomial(-terms[0].coefficient, terms[0].factors)
    if type(op) is ops.AddV2:
        return _Monomial(1, (f"({'+'.join(sorted(map(str, terms)))})",))
    return _Monomial(1, (f"{op.type}({terms[0]})",)) if type(op) in _GATES else None


def _constant(tensor: Tensor) -> _Monomial | None:
    is_number = tensor.shape == () and tensor.dtype.kind == "f"
    return _Monomial(float(tensor.op.value.array)) if is_number and isinstance(tensor.op, ops.Const) else None
