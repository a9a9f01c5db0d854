"""Detection of the gate order in the `params` of a `CudnnRNN`, from the nodes that build it.

On AMD's GPUs the same ops run on MIOpen, which orders the gates differently from cuDNN, and no attr records that.
But Keras builds `params` in the graph: it splits each of a layer's weights by gate, and concatenates the pieces in
the order that its build of TensorFlow needs.
"""

from collections.abc import Sequence

from ops_registry import ops
from ops_registry.core import Tensor

_MIOPEN_ORDERS = {"lstm": (0, 1, 3, 2), "gru": (0, 1, 2)}  # of Keras's gates: i, f, c, o and z, r, h
_CUDNN_GATES_IN_MIOPEN = {"lstm": (0, 1, 3, 2), "gru": (1, 0, 2)}


def gate_positions(rnn_mode: str, params: Tensor) -> Sequence[int]:
    """Return where each of cuDNN's gates lies among those of `params`."""
    order = _MIOPEN_ORDERS[rnn_mode]
    return _CUDNN_GATES_IN_MIOPEN[rnn_mode] if _is_keras_concatenation(params, order) else range(len(order))


def in_cudnn_order(rnn_mode: str, params: Tensor) -> Tensor:
    """Return `params` with its gates in cuDNN's order."""
    if not _is_keras_concatenation(params, _MIOPEN_ORDERS[rnn_mode]):
        return params
    pieces, positions = params.op.input_tensors[:-1], _CUDNN_GATES_IN_MIOPEN[rnn_mode]
    starts = range(0, len(pieces), len(positions))
    return ops.ConcatV2([pieces[start + position] for start in starts for position in positions], 0).output


def _is_keras_concatenation(params: Tensor, order: Sequence[int]) -> bool:
    """Return whether `params` is two matrices, each with its gates in this `order`, and then two biases."""
    gates = len(order)
    if not isinstance(params.op, ops.ConcatV2) or len(params.op.values) != 4 * gates:
        return False
    pieces = [piece.op.tensor for piece in params.op.values if isinstance(piece.op, ops.Reshape)]
    matrices = [piece.op.x for piece in pieces[: 2 * gates] if isinstance(piece.op, ops.Transpose)]
    is_in_order = [_split_index(matrix, gates) for matrix in matrices] == [*order, *order]
    return is_in_order and [_split_index(bias, 2 * gates) for bias in pieces[2 * gates :]] == [*range(2 * gates)]


def _split_index(tensor: Tensor, parts: int) -> int | None:
    """Return which output `tensor` is, if it comes from a Split into so many `parts`."""
    return tensor.index if isinstance(tensor.op, ops.Split) and tensor.op.num_split == parts else None
