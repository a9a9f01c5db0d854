"""cuDNN's LSTM and GRU ops, which appear in models that were exported on a GPU. Here they run on any device."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.array.gathering import check_indices
from ops_registry.array.sources import constant
from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.math.casting import widened
from ops_registry.nn.activations import sigmoid
from ops_registry.nn.cudnn_gates import gate_positions, in_cudnn_order
from ops_registry.nn.cudnn_layers import CELLS, RecurrentStack, sizes

__all__ = ["CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"]

T = TypeVariable("T", dtypes.FLOATS)


class CudnnNetwork(Operation, registered=False):
    """Base of the three versions of `CudnnRNN`, which describes them. A *pass* is one direction of one layer."""

    input: Input = port(T, rank=3)
    input_h: Input = port(T, rank=3)
    input_c: Input = port(T)
    params: Input = port(T, rank=1)
    _: KW_ONLY
    rnn_mode: str = attr(default="lstm", allowed=frozenset({"rnn_relu", "rnn_tanh", *CELLS}))
    input_mode: str = attr(default="linear_input", allowed=frozenset({"linear_input", "skip_input", "auto_select"}))
    direction: str = attr(default="unidirectional", allowed=frozenset({"unidirectional", "bidirectional"}))
    dropout: float = 0.0
    seed: int = 0
    seed2: int = 0
    is_training: bool = True
    output, output_h, output_c, reserve_space = output(T), output(T), output(T), output(T)

    no_gradient = "cuDNN's ops run forward only; train the plain layer, or BlockLSTMV2"

    @property
    def _directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    @property
    def _time_axis(self) -> int:
        """The axis of the steps in a sequence, and of the passes in a state."""
        return 0 if self.attrs.get("time_major", True) else 1

    def infer(self, input: Spec, input_h: Spec, input_c: Spec, params: Spec, *lengths: Spec) -> list[Dims]:
        self._check_modes()
        is_lstm, time = self.rnn_mode == "lstm", self._time_axis
        state = shapes.merge("the shapes of input_h and input_c", input_h.shape, input_c.shape if is_lstm else None)
        assert state is not None
        batch = shapes.merge_size(
            "the batch sizes of the inputs", input.dims[1 - time], state[1 - time], *(spec.size for spec in lengths)
        )
        if (passes := state[time]) is not None:
            self._check_layers(passes, input.dims[2], state[2], params.size)
        state = shapes.with_size(state, 1 - time, batch)
        sequence = (*shapes.with_size(input.dims, 1 - time, batch)[:2], shapes.product([self._directions, state[2]]))
        return [sequence, state, state if is_lstm else (), *[(0,)] * len(self.schema.outputs[3:])]

    def _check_modes(self) -> None:
        if self.rnn_mode not in CELLS:
            raise UnimplementedError(f"rnn_mode is {self.rnn_mode!r}, but graphops runs only 'lstm' and 'gru'")
        if self.input_mode != "linear_input":
            raise UnimplementedError(f"input_mode is {self.input_mode!r}, but graphops runs only 'linear_input'")
        if self.attrs.get("num_proj"):
            raise UnimplementedError("num_proj is not 0, but graphops does not project the LSTM's output")

    def _check_layers(self, passes: int, inputs: shapes.Size, units: shapes.Size, given: shapes.Size) -> None:
        directions = self._directions
        if not passes or passes % directions:
            raise InvalidArgumentError(f"input_h holds {passes} states, but needs {directions} for each layer")
        if passes > directions and self.dropout and self.is_training:
            raise UnimplementedError("graphops does not draw cuDNN's dropout between layers; set is_training=False")
        if inputs is None or units is None or given is None:
            return
        all_inputs = directions * (inputs + (passes - directions) * units)
        needed = CELLS[self.rnn_mode].gates * units * (all_inputs + passes * (units + 2))
        if given != needed:
            raise InvalidArgumentError(f"params has {given} elements, but these layers have {needed}")

    def reference(self, input: Array, input_h: Array, input_c: Array, params: Array, *lengths: Array) -> list[Any]:
        is_lstm, directions = self.rnn_mode == "lstm", self._directions
        x = precise(input).swapaxes(0, self._time_axis)
        (steps, batch, inputs), passes, units = x.shape, input_h.shape[self._time_axis], input_h.shape[2]
        row_lengths = lengths[0] if lengths else np.full(batch, steps)
        check_indices(row_lengths, steps + 1, "sequence_lengths")
        h, c = (
            precise(state).reshape(passes, batch, units).copy() for state in (input_h, input_c if is_lstm else input_h)
        )
        widths = [inputs] * directions + [directions * units] * (passes - directions)
        weights = _read_params(precise(params), gate_positions(self.rnn_mode, self.params), units, widths)
        for layer in range(passes // directions):
            y = np.zeros((steps, batch, directions, units))
            for backward, (w, r, w_bias, r_bias) in zip(range(directions), weights, strict=False):
                for row, length in enumerate(row_lengths):
                    at = layer * directions + backward, row
                    for step in interruptible(reversed(range(length)) if backward else range(length)):
                        from_x, from_h = w @ x[step, row] + w_bias, r @ h[at] + r_bias
                        if is_lstm:
                            h[at], c[at] = _lstm_step(from_x + from_h, c[at])
                        else:
                            h[at] = _gru_step(from_x, from_h, h[at])
                        y[step, row, backward] = h[at]
            x = y.reshape(steps, batch, directions * units)
        finals = h.reshape(input_h.shape), c.reshape(input_h.shape) if is_lstm else 0
        return [x.swapaxes(0, self._time_axis), *finals, *(np.zeros(0) for _ in self.schema.outputs[3:])]

    def expand(self) -> list[Operand]:
        is_lstm, time, dtype = self.rnn_mode == "lstm", self._time_axis, self.input.dtype
        x, params = _time_first(_working(self.input, 3), time), _working(in_cudnn_order(self.rnn_mode, self.params), 1)
        given = [_working(state, 3) for state in ([self.input_h, self.input_c] if is_lstm else [self.input_h])]
        (steps, batch, _), state_shape = sizes(x), sizes(given[0])
        states = [ops.Reshape(state, [state_shape[time], batch, state_shape[2]]).output for state in given]
        ends = self.sequence_lengths if isinstance(self, CudnnRNNV3) else ops.Fill([batch], steps)
        lengths = ops.EnsureShape(ends, shape=[None]).output
        y, finals = RecurrentStack(CELLS[self.rnn_mode], self._directions, params, states, lengths).apply(x)
        results = [_time_first(y, time), *(ops.Reshape(final, state_shape) for final in finals)]
        return [
            *(ops.Cast(result, DstT=dtype) for result in results),
            *([] if is_lstm else [constant(0, dtype)]),
            *(constant(np.zeros(0, reserve.dtype)) for reserve in self.output_tensors[3:]),
        ]


class CudnnRNN(CudnnNetwork):
    """Multi-layer LSTM or GRU over a sequence, in one direction or both, with its weights in cuDNN's packed format.

    Each direction of each layer makes one *pass* over the sequence.

    - `input` is `[time, batch, inputs]`, and `output` is `[time, batch, directions * units]`.
    - The initial states `input_h` and `input_c`, and the final ones, are `[passes, batch, units]`.
    - `params` is a vector. It holds `W[gates * units, inputs]` and `R[gates * units, units]` for every pass, and after
      all of those, the biases `bW` and `bR` for every pass.

    The LSTM is that of `BlockLSTMV2`, with both biases added. The GRU applies its reset gate after the product:

    ```text
    xr, xz, xn = split(W @ x + bW)
    hr, hz, hn = split(R @ h + bR)
    r, z = sigmoid(xr + hr), sigmoid(xz + hz)
    h = (1 - z) * tanh(xn + r * hn) + z * h
    ```

    A GRU ignores `input_c`, and its `output_c` is a scalar zero. The reserve outputs, which only cuDNN's own gradient
    reads, are empty. Where the nodes that build `params` show that Keras ordered its gates for ROCm, they are read in
    that order.

    The op runs forward only, with `rnn_mode` `"lstm"` or `"gru"` and `input_mode` `"linear_input"`. Dropout between
    layers in training is refused.
    """


class CudnnRNNV2(CudnnNetwork):
    """Multi-layer LSTM or GRU in cuDNN's format: `CudnnRNN` with one more empty output, `host_reserved`."""

    host_reserved = output(np.int8)


class CudnnRNNV3(CudnnNetwork):
    """Multi-layer LSTM or GRU in cuDNN's format, on sequences of different lengths: `CudnnRNNV2` with masking.

    Past its entry of `sequence_lengths`, a row's output is zero and its state stays as it is. `num_proj` must be 0.

    Without `time_major`, the first two axes of the sequences are swapped. So are the first two sizes of the states, but
    not their elements: TensorFlow hands cuDNN their memory as it lies.
    """

    sequence_lengths: Input = port(np.int32, rank=1)
    _: KW_ONLY
    num_proj: int = 0
    time_major: bool = True
    host_reserved = output(np.int8)


def _working(tensor: Tensor, rank: int) -> Tensor:
    """Return `tensor` with a known rank, and in a dtype whose rounding does not add up over steps."""
    return widened(ops.EnsureShape(tensor, shape=[None] * rank).output)


def _time_first(sequence: Tensor, time_axis: int) -> Tensor:
    return ops.Transpose(sequence, [1, 0, 2]).y if time_axis else sequence


def _read_params(params: Array, gates: Sequence[int], units: int, widths: list[int]) -> Iterator[tuple[Array, ...]]:
    """Yield `W`, `R`, `bW` and `bR` for each pass, given the width of its input and the position of each gate."""
    rows = len(gates) * units
    order = np.arange(rows).reshape(len(gates), units)[list(gates)].ravel()
    columns = [size for width in widths for size in (width, units)]
    *flat, biases = np.split(params, rows * np.cumsum(columns))
    matrices = [matrix.reshape(rows, size) for matrix, size in zip(flat, columns, strict=True)]
    for w, r, pair in zip(matrices[::2], matrices[1::2], biases.reshape(len(widths), 2, rows), strict=True):
        yield w[order], r[order], *pair[:, order]


def _lstm_step(gates: Array, c: Array) -> tuple[Array, Array]:
    i, f, candidate, o = np.split(gates, 4)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(candidate)
    return sigmoid(o) * np.tanh(c), c


def _gru_step(from_x: Array, from_h: Array, h: Array) -> Array:
    (xr, xz, xn), (hr, hz, hn) = np.split(from_x, 3), np.split(from_h, 3)
    r, z = sigmoid(xr + hr), sigmoid(xz + hz)
    return np.asarray((1 - z) * np.tanh(xn + r * hn) + z * h)
