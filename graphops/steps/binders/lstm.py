"""The device-independent part of binding an LSTM and its gradient."""

from collections.abc import Sequence
from typing import Any

from ops_registry import Operation


def by_port(op: Operation, buffers: Sequence[Any]) -> dict[str, Any]:
    """Return the buffers of an op's inputs and outputs by the names of their ports."""
    return dict(zip([port.name for port in (*op.schema.inputs, *op.schema.outputs)], buffers, strict=True))


def gate_positions(gate_order: str) -> list[int]:
    """Return the positions of the input, forget, candidate and output gates among the columns of the weights."""
    return [gate_order.index(gate) for gate in "ifco"]


def bad_length(steps: int) -> str:
    """Return the message for a `seq_len_max` that the sequence does not reach."""
    return f"seq_len_max is {{}}, but must be in [0, {steps}]"
