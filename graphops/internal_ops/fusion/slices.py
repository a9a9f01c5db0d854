"""Static slices: slices and tilings that a fused kernel reads in place, since they are sure to fit."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple, TypeAlias

from ops_registry import Operation, Tensor, ops
from ops_registry.core import Dims, NotKnown, Spec, shapes

Bounds: TypeAlias = tuple[int | None, int | None, int | None]
"""The arguments of a slice, which unlike the slice can be hashed."""

WHOLE: Bounds = (None, None, None)


class StaticSlice(NamedTuple):
    """A NumPy key, with an entry for each axis. After it, `multiples`, if there are any, repeat axes of size 1."""

    key: tuple[int | Bounds | None, ...]
    multiples: tuple[int, ...] = ()

    def result_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape of this slice of a tensor.

        >>> StaticSlice((0, None, (1, 5, 2)), (3, 1)).result_shape((4, 6))
        (3, 2)
        """
        sizes, result = iter(shape), []
        for entry in self.key:
            size = 1 if entry is None else next(sizes)
            if not isinstance(entry, int):
                result.append(shapes.sliced(size, slice(*entry or WHOLE))[1])
        return tuple(map(mul, result, self.multiples) if self.multiples else result)


def along(rank: int, axis: int, entry: int | Bounds) -> StaticSlice:
    key: list[int | Bounds] = [WHOLE] * rank
    key[axis] = entry
    return StaticSlice(tuple(key))


class StaticSlicing(Operation, registered=False):
    """A static slice of a tensor, as a node. It has no kernel, so only ops that will be fused may read it."""

    def __init__(self, source: Tensor, window: StaticSlice, shape: Dims) -> None:
        self.window, self._spec = window, Spec(source.dtype, shape)
        self._join(source.graph, f"{source.name}:window", [source], {}, (), source.op.origin)

    def _output_specs(self) -> list[Spec]:
        return [self._spec]


def windows_of(op: Operation) -> tuple[Tensor, Sequence[StaticSlice]] | None:
    """Return a node's data, and each of its outputs as a static slice of that, if the node is sure not to fail."""
    try:
        match op:
            case StaticSlicing():
                return op.input_tensors[0], [op.window]
            case ops.Split() | ops.SplitV():
                return op.value, _parts(op)
            case ops.Unpack():
                _known(op.value.spec.dims[op.axis])
                return op.value, [along(op.value.spec.rank, op.axis, index) for index in range(op.num)]
            case ops.Slice():
                return op.input, [_block(op)]
            case ops.StridedSlice():
                return op.input, [_strided(op)]
            case ops.Tile():
                return op.input, [_repetition(op)]
    except NotKnown:
        pass
    return None


def _known(size: int | None) -> int:
    if size is None:
        raise NotKnown
    return size


def _parts(op: ops.Split | ops.SplitV) -> list[StaticSlice]:
    whole, axis = op.value.spec, op.axis.spec.integer("axis")
    _known(whole.dims[axis])
    edges = accumulate((_known(part.spec.dims[axis]) for part in op.output), initial=0)
    return [along(whole.rank, axis, (start, stop, None)) for start, stop in pairwise(edges)]


def _block(op: ops.Slice) -> StaticSlice:
    axes = zip(op.input.spec.dims, op.begin.spec.integers, op.size.spec.integers, strict=True)
    return StaticSlice(
        tuple(WHOLE if (start, count) == (0, -1) else _span(size, start, count) for size, start, count in axes)
    )


def _span(size: int | None, start: int, count: int) -> Bounds:
    end = _known(size)
    return _tidied(end, slice(start, end if count == -1 else start + count))


def _strided(op: ops.StridedSlice) -> StaticSlice:
    whole = op.input.spec
    sizes = iter(whole.dims)
    key: list[int | Bounds | None] = []
    for entry in op.key(whole.rank, *(bound.spec.integers for bound in op.input_tensors[1:])):
        if isinstance(entry, slice):
            key.append(_tidied(next(sizes), entry))
        else:
            key.append(None if entry is None else entry % _known(next(sizes)))
    return StaticSlice(tuple(key))


def _tidied(size: int | None, picked: slice) -> Bounds:
    """Spell forward slices as `_parts` does, so that equal ones compare equal."""
    if picked.step not in (None, 1):
        return picked.start, picked.stop, picked.step
    if size is None:
        return picked.start or None, picked.stop, None
    start, stop, _ = picked.indices(size)
    return WHOLE if (start, stop) == (0, size) else (start, max(start, stop), None)


def _repetition(op: ops.Tile) -> StaticSlice:
    multiples = op.multiples.spec.integers
    if any(1 not in pair for pair in zip(op.input.spec.dims, multiples, strict=True)):
        raise NotKnown
    return StaticSlice((WHOLE,) * len(multiples), multiples)
