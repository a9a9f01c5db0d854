"""Transposes, reversals and rolls: the same elements in another order."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.gathering import check_indices
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    index_type,
    output,
    port,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible

__all__ = ["ConjugateTranspose", "InvertPermutation", "ReverseSequence", "ReverseV2", "Roll", "Transpose"]

T = TypeVariable("T")


class Transpose(Operation):
    """Transpose: a permutation of the axes of `x` (`np.transpose`, `torch.permute`).

    Axis `i` of the output is axis `perm[i]` of `x`. `perm` names each axis once, and negative ones count from the end.
    """

    x: Input = port(T)
    perm: Input = port(index_type("Tperm"), rank=1, static=True)
    y = output(T)

    def infer(self, x: Spec, perm: Spec) -> Dims:
        dims = (None,) * len(perm.sizes) if x.shape is None else x.shape
        shapes.merge_size("the rank of x and the length of perm", len(dims), perm.dims[0])
        if not perm.has_value:
            return (None,) * len(dims)
        return tuple(dims[axis] for axis in shapes.distinct_axes(perm.integers, len(dims), "perm"))

    def reference(self, x: Array, perm: Array) -> Array:
        return x.transpose(perm)

    def gradient(self, grad: Tensor) -> Gradients:
        from_the_front = self.perm % ops.Size(self.perm, out_type=self.perm.dtype)
        return {"x": Transpose(grad, InvertPermutation(from_the_front))}


class ConjugateTranspose(Transpose):
    """Conjugate (Hermitian) transpose: `Transpose`, which also conjugates complex numbers."""

    def reference(self, x: Array, perm: Array) -> Array:
        return super().reference(x.conj() if x.dtype.kind == "c" else x, perm)

    def expand(self) -> Operand:
        return Transpose(ops.Conj(self.x) if self.x.dtype.kind == "c" else self.x, self.perm)

    def gradient(self, grad: Tensor) -> Gradients:
        return super().gradient(ops.Conj(grad).output if grad.dtype.kind == "c" else grad)


class InvertPermutation(Operation):
    """Inverse of a permutation: `y[x[i]] = i`. `x` must hold each index below its length once."""

    x: Input = port(index_type("T"), rank=1)
    y = output("T")

    def infer(self, x: Spec) -> Dims:
        return x.dims

    def reference(self, x: Array) -> Array:
        if not np.array_equal(np.sort(x), np.arange(len(x))):
            raise InvalidArgumentError(f"x must hold each index below {len(x)} once")
        return np.argsort(x)


class ReverseV2(Operation):
    """Reversal (flip) of `tensor` along each of the distinct axes in the vector `axis` (`tf.reverse`, `np.flip`)."""

    tensor: Input = port(T)
    axis: Input = port(index_type("Tidx"), rank=1, static=True)
    output = output(T)

    moves_elements = True

    def infer(self, tensor: Spec, axis: Spec) -> Dims:
        if axis.has_value:
            shapes.distinct_axes(axis.integers, tensor.rank)
        return tensor.dims

    def reference(self, tensor: Array, axis: Array) -> Array:
        return np.flip(tensor, tuple(axis.tolist()))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"tensor": ReverseV2(grad, self.axis)}


class ReverseSequence(Operation):
    """Reversal of padded sequences of different lengths, as a bidirectional RNN needs (`tf.reverse_sequence`).

    For each index `b` along `batch_dim`, the first `seq_lengths[b]` steps along `seq_dim` are reversed, and the rest
    stay in place. A length is from 0 to the size of `seq_dim`.
    """

    input: Input = port(T)
    seq_lengths: Input = port(TypeVariable("Tlen", dtypes.INDICES, np.int64), rank=1)
    _: KW_ONLY
    seq_dim: int
    batch_dim: int = 0
    output = output(T)

    def axes(self, rank: int) -> tuple[int, ...]:
        """Return the batch axis and the sequence axis, counted from the front."""
        return shapes.distinct_axes((self.batch_dim, self.seq_dim), rank, "batch_dim and seq_dim")

    def infer(self, input: Spec, seq_lengths: Spec) -> Dims:
        batch, _ = self.axes(input.rank)
        size = shapes.merge_size("the batch sizes of input and seq_lengths", input.dims[batch], *seq_lengths.dims)
        return shapes.with_size(input.dims, batch, size)

    def reference(self, input: Array, seq_lengths: Array) -> Array:
        result = input.copy()
        if result.size:
            check_indices(seq_lengths, input.shape[self.seq_dim] + 1, "seq_lengths")
        rows = np.moveaxis(result, self.axes(input.ndim), (0, 1))
        for steps, length in interruptible(zip(rows, seq_lengths, strict=True)):
            steps[:length] = steps[:length][::-1].copy()
        return result

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": ReverseSequence(grad, self.seq_lengths, seq_dim=self.seq_dim, batch_dim=self.batch_dim)}


class Roll(Operation):
    """Circular shift of `input` by each `shift` along its `axis` (`np.roll`).

    `shift` and `axis` are scalars, or vectors of one length. A positive shift moves elements to higher indices, and
    those that leave at one end come back at the other.
    """

    input: Input = port(T)
    shift: Input = port(TypeVariable("Tshift", dtypes.INDICES), static=True)
    axis: Input = port(TypeVariable("Taxis", dtypes.INDICES), static=True)
    output = output(T)

    def infer(self, input: Spec, shift: Spec, axis: Spec) -> Dims:
        if len(shapes.merge("the shapes of shift and axis", shift.shape, axis.shape) or ()) > 1:
            raise InvalidArgumentError("shift and axis must be scalars or vectors")
        if not input.rank:
            raise InvalidArgumentError("input must have at least one axis")
        for position in axis.integers if axis.has_value else ():
            shapes.axis_of(position, input.rank)
        return input.dims

    def reference(self, input: Array, shift: Array, axis: Array) -> Array:
        return np.roll(input, shift.ravel().tolist(), axis.ravel().tolist())

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": Roll(grad, -self.shift, self.axis)}
