"""Symbolic shapes: reading shape arithmetic as polynomials, to prove facts about sizes that are not yet known."""

from collections import defaultdict
from collections.abc import Iterable
from math import prod
from typing import TypeAlias

import numpy as np

from ops_registry import Tensor, ops
from ops_registry.core import Array, dtypes
from ops_registry.core.spec import MAX_TRACKED_SIZE

_DEPTH = 8  # Nodes further back than this give unknowns.
_MOVES = (ops.ConcatV2, ops.ExpandDims, ops.Pack, ops.Reshape, ops.Slice, ops.Squeeze, ops.StridedSlice)
_ARITHMETIC: dict[type, np.ufunc] = {ops.Add: np.add, ops.AddV2: np.add, ops.Sub: np.subtract}

_Unknown: TypeAlias = tuple[str, int, int, int]
_Term: TypeAlias = tuple[_Unknown, ...]


class Polynomial:
    """A sum of products of unknown integers. It equals an int, or another, only if it does for all their values."""

    def __init__(self, terms: Iterable[tuple[_Term, int]]) -> None:
        sums: dict[_Term, int] = defaultdict(int)
        for term, factor in terms:
            sums[term] += factor
        self._terms = {term: factor for term, factor in sums.items() if factor}

    @classmethod
    def of(cls, value: "Polynomial | int") -> "Polynomial":
        return value if isinstance(value, Polynomial) else cls([((), value)])

    @property
    def constant(self) -> int | None:
        """The value, if it depends on no unknown."""
        return None if any(self._terms) else self._terms.get((), 0)

    @property
    def is_plain(self) -> bool:
        """Whether it is a multiple of one unknown at most, so that a product of many stays short."""
        return len(self._terms) <= 1 and all(len(term) <= 1 for term in self._terms)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial([*self._terms.items(), *other._terms.items()])

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * Polynomial.of(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        pairs = ((left, right) for left in self._terms.items() for right in other._terms.items())
        return Polynomial((tuple(sorted(a + b)), m * n) for (a, m), (b, n) in pairs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial | int) and self._terms == Polynomial.of(other)._terms

    def __hash__(self) -> int:
        return hash(frozenset(self._terms.items()) if self.constant is None else self.constant)


def product_of(factors: Iterable[Polynomial]) -> Polynomial:
    return prod(factors, start=Polynomial.of(1))


def dims_of(tensor: Tensor) -> list[Polynomial]:
    """Return the sizes of a tensor of known rank."""
    sizes = enumerate(tensor.spec.dims)
    return [_unknown("size", tensor, axis) if size is None else Polynomial.of(size) for axis, size in sizes]


def elements_of(tensor: Tensor) -> list[Polynomial] | None:
    """Return the elements of a tensor that could be a shape, in order, or None for any other."""
    return list(_evaluate(tensor, _DEPTH, {}).flat) if _is_small(tensor) else None


def is_shape_of(sizes: Tensor, x: Tensor) -> bool:
    """Return whether `sizes` are sure to be those of `x`."""
    if sizes.spec.has_value:
        return sizes.spec.integers == x.shape
    return type(sizes.op) is ops.Shape and sizes.op.input is x


def is_within_shape_of(sizes: Tensor, x: Tensor) -> bool:
    """Return whether the shape `sizes` is sure to broadcast to that of `x`."""
    elements = elements_of(sizes)
    if elements is None or x.shape is None or len(elements) > len(x.shape):
        return is_shape_of(sizes, x)
    return all(size in (1, own) for size, own in zip(reversed(elements), reversed(dims_of(x)), strict=False))


def _is_small(tensor: Tensor) -> bool:
    return dtypes.is_in(tensor.dtype, dtypes.INDICES) and 0 < (tensor.spec.size or 0) <= MAX_TRACKED_SIZE


def _unknown(kind: str, tensor: Tensor, position: int) -> Polynomial:
    return Polynomial([(((kind, tensor.op.serial, tensor.index, position),), 1)])


def _evaluate(tensor: Tensor, depth: int, found: dict[Tensor, Array]) -> Array:
    if tensor not in found:
        elements = _computed(tensor, depth, found) if depth and not tensor.spec.has_value else None
        if elements is None:
            sizes = enumerate(tensor.spec.sizes)
            elements = [_unknown("element", tensor, at) if size is None else Polynomial.of(size) for at, size in sizes]
        found[tensor] = np.array(elements, object).reshape(tensor.spec.concrete_shape)
    return found[tensor]


def _computed(tensor: Tensor, depth: int, found: dict[Tensor, Array]) -> object:
    """Return the elements that a node gives, or None if it is not understood."""
    op = tensor.op
    if type(op) is ops.Shape:
        return None if op.input.shape is None else dims_of(op.input)
    if not all(map(_is_small, op.input_tensors)):
        return None

    def value(source: Tensor) -> Array:
        return _evaluate(source, depth - 1, found)

    if type(op) in _ARITHMETIC:
        return _ARITHMETIC[type(op)](*map(value, op.input_tensors))
    if type(op) is ops.Prod and tensor.spec.size == 1:
        factors = list(value(op.input_tensors[0]).flat)
        return product_of(factors) if all(factor.is_plain for factor in factors) else None
    if type(op) is ops.GatherV2 and op.indices.spec.has_value and op.params.spec.rank == 1:
        elements, indices = value(op.params), op.indices.spec.integers
        return [elements[index] for index in indices] if all(0 <= i < len(elements) for i in indices) else None
    if type(op) in _MOVES:
        inputs = list(zip(op.schema.each_input(op.attrs), op.input_tensors, strict=True))
        if all(source.spec.has_value for port, source in inputs if port.static):
            values = [source.spec.array if port.static else value(source) for port, source in inputs]
            return op.reference(*op.schema.by_input(values, op.attrs))
    return None
