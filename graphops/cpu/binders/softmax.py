"""The loss that is built on a softmax."""

from graphops.cpu.binders.table import Bind, binds
from graphops.cpu.buffers import Buffer
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import Target
from graphops.cpu.writer import TapeWriter
from ops_registry import ops


@binds(ops.SparseSoftmaxCrossEntropyWithLogits)
def sparse_cross_entropy(op: ops.SparseSoftmaxCrossEntropyWithLogits, target: Target) -> Bind:
    kernel = load_kernel(target, "softmax.sparse_cross_entropy", T=op.features.dtype, X=op.labels.dtype)

    def bind(tape: TapeWriter, features: Buffer, labels: Buffer, loss: Buffer, backprop: Buffer) -> None:
        rows, width = features.shape
        fault = f"labels holds {{}}, which is not within {width}"
        tape.call(kernel, rows, width, fault, logits=features, labels=labels, loss=loss, backprop=backprop, width=width)

    return bind
