"""The expansion of the `CudnnRNN` ops into `BlockLSTMV2` and loops. Sequences are `[time, batch, width]` here.

Every bound on `params` is arithmetic on shapes, so where those are known the unpacking folds away.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ops_registry import ops
from ops_registry.array.sources import constant
from ops_registry.control import tracing
from ops_registry.core import Tensor

_MAX_UNROLLED_PASSES = 64  # A file can declare any number, and each one adds nodes.


def sizes(tensor: Tensor) -> list[Tensor]:
    """Return a scalar for each size of a tensor whose rank is known."""
    return list(ops.Unpack(ops.Shape(tensor), num=tensor.spec.rank))


class DirectionWeights(NamedTuple):
    """The weights and biases of one direction of one layer, with the gates along the last axis."""

    w: Tensor
    r: Tensor
    w_bias: Tensor
    r_bias: Tensor


def _lstm(x: Tensor, states: Sequence[Tensor], weights: DirectionWeights) -> list[Tensor]:
    h, c = states
    steps, no_peephole = ops.Cast(sizes(x)[0], DstT="int64"), ops.ZerosLike(weights.r[:, 0])
    w, b = ops.ConcatV2([weights.w, weights.r], 0), weights.w_bias + weights.r_bias
    lstm = ops.BlockLSTMV2(steps, x, c, h, w, no_peephole, no_peephole, no_peephole, b)
    return [lstm.h, lstm.cs]


def _gru(x: Tensor, states: Sequence[Tensor], weights: DirectionWeights) -> list[Tensor]:
    (initial,) = states
    steps, state_shape = sizes(x)[0], sizes(initial)
    from_x = x @ weights.w + weights.w_bias

    def advance(step: Tensor, h: Tensor, history: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        xr, xz, xn = ops.Split(1, ops.GatherV2(from_x, step, 0), num_split=3)
        hr, hz, hn = ops.Split(1, h @ weights.r + weights.r_bias, num_split=3)
        candidate = ops.Tanh(xn + ops.Sigmoid(xr + hr) * hn)
        h = candidate + ops.Sigmoid(xz + hz) * (h - candidate)
        return step + 1, h, ops.TensorListSetItem(history, step, h).as_tensor()

    empty = ops.TensorListReserve(state_shape, steps, element_dtype=x.dtype)
    *_, history = tracing.while_loop(lambda step, *_: step < steps, advance, (0, initial, empty))
    stacked = ops.TensorListStack(history, state_shape, element_dtype=x.dtype)
    return [ops.Reshape(stacked, [steps, *state_shape]).output]


class CudnnCell(NamedTuple):
    """A kind of recurrent cell. `scan` takes a sequence and the initial states, `h` first, and gives each state's
    sequence.
    """

    gates: int
    scan: Callable[[Tensor, Sequence[Tensor], DirectionWeights], list[Tensor]]


CELLS = {"lstm": CudnnCell(4, _lstm), "gru": CudnnCell(3, _gru)}


class StackState(NamedTuple):
    """What one layer of a `RecurrentStack` hands to the next. These are the loop variables if it is not unrolled."""

    passes: Tensor  # how many were made
    offset: Tensor  # of the next matrix in `params`
    x: Tensor
    finals: list[Tensor]  # the states that those passes ended in


@dataclass
class RecurrentStack:
    """A stack of recurrent layers, with each of its initial `states` as `[passes, batch, units]`."""

    cell: CudnnCell
    directions: int
    params: Tensor
    states: list[Tensor]
    lengths: Tensor

    def apply(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the last layer's output and the final states."""
        progress = StackState(constant(0), constant(0), x, [state[:0] for state in self.states])
        known = self.states[0].spec.dims[0]
        if known is not None and known <= _MAX_UNROLLED_PASSES:
            for _ in range(known // self.directions):
                progress = self._layer(*progress)
        else:
            passes = sizes(self.states[0])[0]
            progress = tracing.while_loop(lambda made, *_: made < passes, self._layer, progress)
        return progress.x, progress.finals

    def _layer(self, passes: Tensor, offset: Tensor, x: Tensor, finals: list[Tensor]) -> StackState:
        outputs = []
        for backward in range(self.directions):
            weights, offset = self._weights(passes, offset, sizes(x)[2])
            initial = [state[passes] for state in self.states]
            sequences = self.cell.scan(self._reversed(x) if backward else x, initial, weights)
            outputs.append(self._reversed(sequences[0]) if backward else sequences[0])
            finals = [
                ops.ConcatV2([earlier, self._final(first, sequence)[None]], 0).output
                for earlier, first, sequence in zip(finals, initial, sequences, strict=True)
            ]
            passes += 1
        y = ops.ConcatV2(outputs, 2) if self.directions > 1 else outputs[0]
        within = ops.Range(0, sizes(x)[0], 1).output[:, None, None] < self.lengths[:, None]
        return StackState(passes, offset, ops.SelectV2(within, y, 0).output, finals)

    def _weights(self, index: Tensor, offset: Tensor, inputs: Tensor) -> tuple[DirectionWeights, Tensor]:
        """Return the weights of the pass whose matrices start at `offset`, and the offset of the next."""
        passes, _, units = sizes(self.states[0])
        rows = self.cell.gates * units
        matrices = []
        for columns in (inputs, units):
            flat = ops.Slice(self.params, [offset], [rows * columns])
            matrices.append(ops.Transpose(ops.Reshape(flat, [rows, columns]), [1, 0]).y)
            offset += rows * columns
        start = ops.Size(self.params) - 2 * rows * (passes - index)
        biases = [ops.Slice(self.params, [first], [rows]).output for first in (start, start + rows)]
        return DirectionWeights(*matrices, *biases), offset

    def _reversed(self, sequence: Tensor) -> Tensor:
        return ops.ReverseSequence(sequence, self.lengths, seq_dim=0, batch_dim=1).output

    def _final(self, initial: Tensor, sequence: Tensor) -> Tensor:
        """Return each row's state after as many steps as its length, which may be 0."""
        rows = ops.Range(0, sizes(initial)[0], 1)
        return ops.GatherNd(ops.ConcatV2([initial[None], sequence], 0), ops.Pack([self.lengths, rows], axis=1)).output
