"""Unrolling a lowered loop or branch on a tape that has no jumps, which works if binding knows each condition."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphops.internal_ops.control_flow import LoweredControlFlow, LoweredIf, LoweredLoop
from graphops.internal_ops.sequence_blocks import SequenceBlock
from graphops.passes.projections import nodes_by_block
from graphops.runtime.loops.subgraphs import MAX_SEQUENCE_BYTES, IrregularError, split_body
from graphops.steps.buffers import Buffer
from graphops.steps.device import Device
from graphops.steps.views.movement import zeros
from graphops.steps.writer import Writer
from ops_registry import Tensor

if TYPE_CHECKING:
    from graphops.runtime.planning.region import Region

_MAX_NODES = 200_000  # in all steps together; binding that many takes seconds


def _is_true(op: LoweredControlFlow, flag: Buffer) -> bool:
    if flag.shape or not flag.has_value:
        raise IrregularError(op)
    return bool(flag.array)


class UnrolledLoop:
    """Writes the body of a LoweredLoop once for each step."""

    def __init__(self, op: LoweredLoop, subgraphs: Mapping[str, "Region"], device: Device) -> None:
        self._op, self._test, self._body, self._device = op, subgraphs["test"], subgraphs["body"], device
        self._once, self._each_step = split_body(op, self._body)
        self._blocks = nodes_by_block(self._body.operations, op.fixed_inputs("body"))

    def write(self, tape: Writer, inputs: Sequence[Buffer]) -> list[Buffer]:
        op, body, carried = self._op, self._body, inputs[: self._op.carried]
        first = [*carried, *op.captured("body", inputs)]
        buffers, sequences = body.enter(first), None
        starts: dict[SequenceBlock, int] = {}
        while _is_true(op, self._test.write(tape, [*carried, *op.captured("test", inputs)])[0]):
            tape.unrolled_nodes += 1 + len(self._test.operations) + len(body.operations)
            if tape.unrolled_nodes > _MAX_NODES:
                raise IrregularError(op)
            if sequences is None:
                body.write_nodes(tape, buffers, self._once)
            buffers.update(zip(body.inputs, carried, strict=False))
            self._write_step(tape, buffers, starts)
            results = [buffers[tensor] for tensor in body.outputs]
            carried = results[: op.carried]
            sequences = self._sequences(tape, inputs, results) if sequences is None else sequences
            for sequence, (index, row) in zip(sequences, op.writes(results), strict=True):
                is_in_range = not index.shape and index.has_value and 0 <= index.array < sequence.shape[0]
                if not is_in_range or row.shape != sequence.shape[1:]:
                    raise IrregularError(op)
                tape.copy(row.view(), sequence.view().along(0, int(index.array)))
        if sequences is None:  # Only a step tells their shapes, so one is written on a tape that never runs.
            sequences = self._sequences(tape, inputs, body.write(self._device.new_tape(), first)) if op.filled else []
        return [*carried, *sequences]

    def _write_step(self, tape: Writer, buffers: dict[Tensor, Buffer], starts: dict[SequenceBlock, int]) -> None:
        """Write one iteration. Skip each block that has not moved since the last, and what depends only on those."""
        moved = set()
        for group in self._each_step:
            if isinstance(node := group[0], SequenceBlock):
                if (index := buffers[node.index]).shape or not index.has_value:
                    raise IrregularError(self._op)
                start, offset = node.blocking(buffers[node.sequence].shape).locate(int(index.array))
                if starts.get(node) != start:
                    starts[node] = start
                    moved.add(node)
                    self._body.write_nodes(tape, buffers, [group])
                buffers[node.offset] = tape.constant(np.array(offset, np.int32))
            elif node not in self._blocks or self._blocks[node] in moved:
                self._body.write_nodes(tape, buffers, [group])

    def _sequences(self, tape: Writer, inputs: Sequence[Buffer], results: Sequence[Buffer]) -> list[Buffer]:
        op, sequences, tape.origin = self._op, [], self._op.origin
        for length, (_, row) in zip(op.lengths(inputs), op.writes(results), strict=True):
            if length.array < 0 or int(length.array) * row.nbytes > MAX_SEQUENCE_BYTES:
                raise IrregularError(op)
            sequences.append(zeros(tape, row.dtype, (int(length.array), *row.shape)))
        return sequences


class UnrolledIf:
    """Writes only the branch of a LoweredIf that is taken."""

    def __init__(self, op: LoweredIf, subgraphs: Mapping[str, "Region"]) -> None:
        self._op, self._subgraphs = op, subgraphs

    def write(self, tape: Writer, inputs: Sequence[Buffer]) -> list[Buffer]:
        op, (*names, last) = self._op, self._subgraphs
        name = next((name for name, flag in zip(names, op.conditions(inputs), strict=True) if _is_true(op, flag)), last)
        return self._subgraphs[name].write(tape, op.captured(name, inputs))
