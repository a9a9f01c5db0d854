"""Softmax, and the losses built on it."""

from graphops.cpu.binders.table import Bind, binds
from graphops.cpu.buffers import Buffer
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from ops_registry import ops
from ops_registry.softmax import OverClasses


@binds(OverClasses)
def softmax(op: OverClasses, target: Target) -> Bind:
    name = "softmax.log_softmax" if isinstance(op, ops.LogSoftmax) else "softmax.softmax"
    kernel = load_kernel(target, name, T=op.logits.dtype)

    def bind(tape: TapeWriter, logits: Buffer, out: Buffer) -> None:
        width = logits.shape[-1]
        tape.call(kernel, width and logits.count // width, width, logits=logits, out=out, width=width)

    return bind


@binds(ops.SparseSoftmaxCrossEntropyWithLogits)
def sparse_cross_entropy(op: ops.SparseSoftmaxCrossEntropyWithLogits, target: Target) -> Bind:
    kernel = load_kernel(target, "softmax.sparse_cross_entropy", T=op.features.dtype, X=op.labels.dtype)

    def bind(tape: TapeWriter, features: Buffer, labels: Buffer, loss: Buffer, backprop: Buffer) -> None:
        rows, width = features.shape
        fault = f"labels holds {{}}, which is not within {width}"
        tape.call(kernel, rows, width, fault, logits=features, labels=labels, loss=loss, backprop=backprop, width=width)

    return bind
