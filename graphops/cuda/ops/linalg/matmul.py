"""Matrix products."""

from graphops.cuda.driver.interface import Driver
from graphops.cuda.ops.dispatch import binds, on
from graphops.cuda.ops.linalg.epilogues import GpuEpilogue, with_epilogue
from graphops.cuda.ops.linalg.products import multiply
from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.buffers import Buffer
from graphops.steps.dispatch import Bind
from ops_registry import ops
from ops_registry.core import dtypes
from ops_registry.linalg.matmul import MatrixProduct


@binds(ops.MatMul, ops.BatchMatMul, ops.BatchMatMulV2, when=on(dtypes.FLOATS))
def product(op: MatrixProduct, driver: Driver) -> Bind:
    left, right = "kr" if op.transposed[0] else "rk", "ck" if op.transposed[1] else "kc"

    def bind(tape: GpuWriter, a: Buffer, b: Buffer, out: Buffer, epilogue: GpuEpilogue) -> None:
        batch = "".join(map(chr, range(out.rank - 2)))  # Any characters will do, but for those of the matrices.
        first, second = ((x.view(), batch[out.rank - x.rank :] + letters) for x, letters in ((a, left), (b, right)))
        multiply(tape, first, second, (out.view(), batch + "rc"), epilogue)

    return with_epilogue(op, bind)
