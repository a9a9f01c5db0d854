"""Matrix products. Packing the right factor is an op of its own, so constant weights are packed once."""

from math import prod

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.ops.linalg.epilogues import Finisher, with_epilogue
from graphops.cpu.ops.linalg.panels import ONE_MATRIX, Epilogue, LeftFactor, Stack, call_multiply, call_pack
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import TILE_ROWS, Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.epilogue import WithEpilogue
from graphops.internal_ops.matmul import PackedProduct, PackPanels
from graphops.passes.half_precision import in_single_precision
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.views.movement import contiguous
from ops_registry import Operation, Tensor
from ops_registry.core import dtypes
from ops_registry.linalg.matmul import MatrixProduct

_BLOCK_DEPTH = 1024  # A tall product that is much deeper takes several passes, so that its panels stay in cache.


@lowers(MatrixProduct)
def pack_right_factor(op: MatrixProduct, target: Target) -> Replacement:
    if not dtypes.is_in(op.input_tensors[0].dtype, dtypes.FLOATS):
        return None
    transpose_a, transpose_b = op.transposed

    def build(a: Tensor, b: Tensor) -> Operation:
        panels = PackPanels(b, transposed=transpose_b, width=target.panel_width(b.dtype))
        return PackedProduct(a, b, panels, transpose_a=transpose_a, transpose_b=transpose_b)

    return in_single_precision(op, build)


def _matrices(view: View, transposed: bool) -> View:
    *batch, rows, columns = range(len(view.shape))
    return view.transposed([*batch, columns, rows]) if transposed else view


def _row_major(tape: TapeWriter, buffer: Buffer, transposed: bool) -> Buffer:
    """Return a factor with its rows in order, which takes a copy only if it is transposed."""
    return contiguous(tape, _matrices(buffer.view(), transposed)) if transposed else buffer


def _batch_layout(batch: tuple[int, ...], *operands: tuple[View, int]) -> list[int]:
    """Walk the leading axes of views, each given with the number of its other axes."""
    leading = (view._replace(shape=view.shape[:-inner], strides=view.strides[:-inner]) for view, inner in operands)
    return layout_table(batch, *(view.broadcast(batch).strides for view in leading))


@binds(PackPanels)
def pack(op: PackPanels, target: Target) -> Bind:
    kernel = load_kernel(target, "linalg.gemm.pack", T=op.b.dtype)

    def bind(tape: TapeWriter, b: Buffer, panels: Buffer) -> None:
        matrices = _matrices(b.view((prod(b.shape[:-2]), *b.shape[-2:])), op.transposed)
        call_pack(tape, kernel, matrices, 1, panels)

    return bind


@binds(PackedProduct)
def packed_product(op: PackedProduct, target: Target) -> Bind:
    kernel = load_kernel(target, "linalg.gemm.multiply", T=op.a.dtype)
    known_depth = op.b.shape[-1 if op.transpose_b else -2] if op.b.shape else None
    may_take_passes = known_depth is None or known_depth >= 2 * _BLOCK_DEPTH
    finish = Finisher(target, op.a.dtype) if isinstance(op, WithEpilogue) and may_take_passes else None

    def bind(tape: TapeWriter, a: Buffer, b: Buffer, panels: Buffer, product: Buffer, epilogue: Epilogue) -> None:
        left = _row_major(tape, a, op.transpose_a)
        batch, (rows, columns), depth = product.shape[:-2], product.shape[-2:], left.shape[-1]
        if b.rank == 2:  # One right factor for all: the stack is one tall matrix.
            rows, stack = prod(batch) * rows, ONE_MATRIX
        else:
            stack = Stack(prod(batch), _batch_layout(batch, (left.view(), 2), (panels.view(), 4), (product.view(), 2)))
        passes = depth // _BLOCK_DEPTH if depth >= 2 * _BLOCK_DEPTH and rows > TILE_ROWS and product.count else 1
        for number in range(passes):
            part = epilogue if passes == 1 else Epilogue(residual=product if number else None)
            first = number * _BLOCK_DEPTH
            length = depth - first if number == passes - 1 else _BLOCK_DEPTH
            factor = LeftFactor(View(left, (rows,), (depth,), first), [0], length)
            call_multiply(tape, kernel, factor, panels, product, columns, part, stack, skipped=first)
        if finish and passes > 1:  # A bias is added to the whole sum, and so rounds it once.
            finish(tape, product, product, epilogue)

    return with_epilogue(op, target, bind)


@binds(MatrixProduct)
def plain_product(op: MatrixProduct, target: Target) -> Bind:
    """Multiply integers or complex numbers, which have no tuned kernel."""
    dtype = op.input_tensors[0].dtype
    kernel = load_kernel(
        target, "linalg.gemm.multiply_complex" if dtype.kind == "c" else "linalg.gemm.multiply_integers", T=dtype
    )
    signs = dict(zip(("a_sign", "b_sign"), (-1 if flag else 1 for flag in op.conjugated), strict=True))

    def bind(tape: TapeWriter, a: Buffer, b: Buffer, product: Buffer) -> None:
        left, right = _row_major(tape, a, op.transposed[0]), _row_major(tape, b, op.transposed[1])
        depth, columns = right.shape[-2:]
        rows = product.shape[:-1]
        layout = _batch_layout(rows, (left.view(), 1), (right.view((*right.shape[:-2], 1, depth, columns)), 2))
        extra = signs if dtype.kind == "c" else {}
        tape.call(
            kernel,
            prod(rows),
            depth * columns,
            a=left,
            b=right,
            product=product,
            rows=layout,
            depth=depth,
            columns=columns,
            **extra,
        )

    return bind
