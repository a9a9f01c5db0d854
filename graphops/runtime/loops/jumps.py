"""Writing a lowered loop or branch on a CPU tape, as jumps around its subgraphs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from graphops.cpu.device import Cpu
from graphops.cpu.ops.control.sequences import RowMover
from graphops.cpu.tape.writer import TapeWriter
from graphops.internal_ops.control_flow import LoweredIf, LoweredLoop
from graphops.internal_ops.sequence_blocks import SequenceBlock
from graphops.passes.projections import nodes_by_block
from graphops.runtime.loops.subgraphs import MAX_SEQUENCE_BYTES, IrregularError, split_body
from graphops.steps.buffers import Buffer
from graphops.steps.views.movement import clear
from ops_registry import Tensor

if TYPE_CHECKING:
    from graphops.runtime.planning.region import Region


class JumpingLoop:
    """Writes a LoweredLoop as its body and a conditional jump back.

    Loop-invariant work is done once, after the first test has passed. What depends on nothing else but a SequenceBlock
    is skipped until that moves. Only the body tells the shapes of the sequences, so the steps that clear them come
    last, and are jumped to first.
    """

    def __init__(self, op: LoweredLoop, subgraphs: Mapping[str, "Region"], device: Cpu) -> None:
        self._op, self._test, self._body = op, subgraphs["test"], subgraphs["body"]
        self._mover = RowMover(device.target) if op.filled else None
        self._once, self._each_step = split_body(op, self._body)
        self._blocks = nodes_by_block(self._body.operations, op.fixed_inputs("body"))

    def write(self, tape: TapeWriter, inputs: Sequence[Buffer]) -> list[Buffer]:
        op, body = self._op, self._body
        carried = _copies(tape, inputs[: op.carried])
        for buffer in carried:
            buffer.block.is_overwritten = True
        to_clearing = tape.jump()
        entry, skip = tape.position, tape.jump(self._goes_on(tape, carried, inputs), when=False)
        buffers = body.enter([*carried, *op.captured("body", inputs)])
        body.write_nodes(tape, buffers, self._once)

        top = tape.position
        kept, ends = self._write_step(tape, buffers)
        results, tape.origin = [buffers[tensor] for tensor in body.outputs], op.origin
        writes = zip(op.lengths(inputs), op.writes(results), strict=True)
        sequences = [self._filled(tape, int(length.array), index, row) for length, (index, row) in writes]
        self._carry(tape, results[: op.carried], carried)
        tape.jump(self._goes_on(tape, carried, inputs), to=top)
        leave = tape.jump()
        tape.hold(*kept, since=top)
        tape.close_loop(top)

        tape.land(to_clearing)
        for buffer in (*sequences, *ends):
            clear(tape, buffer)
        tape.jump(to=entry)
        tape.hold(*sequences, *ends, since=to_clearing)
        tape.land(skip)
        tape.land(leave)
        return [*carried, *sequences]

    def _write_step(self, tape: TapeWriter, buffers: dict[Tensor, Buffer]) -> tuple[list[Buffer], list[Buffer]]:
        """Return the buffers that later steps read again, and the end of each block, which must start at zero."""
        kept, ends = [], []
        for group in self._each_step:
            node = group[0]
            block = self._blocks.get(node)
            skip = tape.jump(buffers[block.moved], when=False) if block else None
            self._body.write_nodes(tape, buffers, [group])
            if skip is not None:
                tape.land(skip)
                kept += [buffers[tensor] for tensor in node.output_tensors]
            elif isinstance(node, SequenceBlock):
                kept.append(buffers[node.block])
                ends.append(buffers[node.end])
        return kept, ends

    def _goes_on(self, tape: TapeWriter, carried: Sequence[Buffer], inputs: Sequence[Buffer]) -> Buffer:
        (flag,) = self._test.write(tape, [*carried, *self._op.captured("test", inputs)])
        if flag.shape:
            raise IrregularError(self._op)
        return flag

    def _filled(self, tape: TapeWriter, length: int, index: Buffer, row: Buffer) -> Buffer:
        if length < 0 or index.shape or length * row.nbytes > MAX_SEQUENCE_BYTES:
            raise IrregularError(self._op)
        assert self._mover is not None
        self._mover.put(tape, row, sequence := tape.allocate(row.dtype, (length, *row.shape)), index)
        return sequence

    def _carry(self, tape: TapeWriter, following: Sequence[Buffer], carried: Sequence[Buffer]) -> None:
        """Copy the next values over the carried ones. One that is a view of another carried value is saved first."""
        if any(new.shape != old.shape for new, old in zip(following, carried, strict=True)):
            raise IrregularError(self._op)
        blocks = {buffer.block for buffer in carried}
        saved = [
            _copies(tape, [new])[0] if new.block is not old.block and new.block in blocks else new
            for new, old in zip(following, carried, strict=True)
        ]
        for new, old in zip(saved, carried, strict=True):
            tape.copy(new.view(), old.view())


class JumpingIf:
    """Writes a LoweredIf as a conditional jump over each branch. A branch that is known not to be taken is left out."""

    def __init__(self, op: LoweredIf, subgraphs: Mapping[str, "Region"]) -> None:
        self._op, self._subgraphs = op, subgraphs

    def write(self, tape: TapeWriter, inputs: Sequence[Buffer]) -> list[Buffer]:
        op, outputs, exits = self._op, None, []
        for (name, subgraph), flag in zip(self._subgraphs.items(), [*op.conditions(inputs), None], strict=True):
            if flag and flag.shape:
                raise IrregularError(op)
            if flag and flag.has_value and not flag.array:
                continue
            skip = tape.jump(flag, when=False) if flag and not flag.has_value else None
            results, tape.origin = subgraph.write(tape, op.captured(name, inputs)), op.origin
            if outputs is None:
                outputs = [tape.allocate(result.dtype, result.shape) for result in results]
            for result, output in zip(results, outputs, strict=True):
                if result.shape != output.shape:
                    raise IrregularError(op)
                tape.copy(result.view(), output.view())
            if skip is None:
                break
            exits.append(tape.jump())
            tape.land(skip)
        for jump in exits:
            tape.land(jump)
        assert outputs is not None
        return outputs


def _copies(tape: TapeWriter, buffers: Sequence[Buffer]) -> list[Buffer]:
    copies = [tape.allocate(buffer.dtype, buffer.shape) for buffer in buffers]
    for buffer, copy in zip(buffers, copies, strict=True):
        tape.copy(buffer.view(), copy.view())
    return copies
