"""The LSTM with weights that an op of its own has packed."""

from dataclasses import KW_ONLY

from ops_registry import InvalidArgumentError, Operation
from ops_registry.core import Dims, Input, Spec, TypeVariable, output, port, shapes
from ops_registry.nn.lstm import SequenceLSTM


class PackGates(Operation, registered=False):
    """Packs the weights of an LSTM: `w` with `b` as its last row, in panels `[groups, panels, depth + 1, width]`.

    A group is `lanes` cells. Its columns are their gates i, f, c and o, one vector each.
    """

    w: Input = port(TypeVariable("T"), rank=2)
    b: Input = port("T", rank=1)
    _: KW_ONLY
    gate_order: str
    forget_bias: float
    lanes: int
    width: int
    panels = output("T")

    def infer(self, w: Spec, b: Spec) -> Dims:
        gates = shapes.merge_size("the columns of w and the size of b", w.dims[1], b.dims[0])
        if gates and gates % 4:
            raise InvalidArgumentError(f"w must have 4 columns for each cell, but has {gates}")
        groups = gates and -(-gates // (4 * self.lanes))
        return (groups, 4 * self.lanes // self.width, shapes.total([w.dims[0], 1]), self.width)


class PackedLSTM(SequenceLSTM, registered=False):
    """An LSTM whose weights and bias are read from `panels`; `w` and `b` give only their shapes."""

    panels: Input = port("T")

    def infer(self, seq_len_max: Spec, x: Spec, *others: Spec) -> list[Dims]:
        return super().infer(seq_len_max, x, *others[:-1])
