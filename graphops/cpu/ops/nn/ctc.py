"""Greedy CTC decoding: a kernel finds dense rows of labels, and Where makes them sparse."""

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import Target
from graphops.internal_ops.data_dependent import DenseGreedyDecoder
from graphops.steps.buffers import Buffer
from ops_registry import ops
from ops_registry.core import Operand


@lowers(ops.CTCGreedyDecoder)
def decode_densely(op: ops.CTCGreedyDecoder, target: Target) -> list[Operand]:
    dense = DenseGreedyDecoder(*op.input_tensors, merge_repeated=op.merge_repeated, blank_index=op.blank_index)
    indices = ops.Where(dense.labels >= 0)
    return [indices, ops.GatherNd(dense.labels, indices), dense.decoded_shape, dense.log_probability]


@binds(DenseGreedyDecoder)
def decode(op: DenseGreedyDecoder, target: Target) -> Bind:
    best_path = load_kernel(target, "nn.ctc.best_path", T=op.inputs.dtype)
    measure = load_kernel(target, "nn.ctc.measure")

    def bind(tape: TapeWriter, inputs: Buffer, lengths: Buffer, labels: Buffer, shape: Buffer, costs: Buffer) -> None:
        steps, batch, classes = inputs.shape
        tape.call(
            best_path,
            batch,
            steps * classes,
            f"sequence_length holds {{}}, but there are {steps} steps",
            inputs=inputs,
            lengths=lengths,
            labels=labels,
            costs=costs,
            steps=steps,
            batch=batch,
            classes=classes,
            blank=op.blank_index % classes,
            merge=op.merge_repeated,
        )
        tape.call(measure, 1, steps + batch, labels=labels, shape=shape, steps=steps, batch=batch)

    return bind
