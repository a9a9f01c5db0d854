"""Matrix products. Packing the right factor is an op of its own, so constant weights are packed once."""

from dataclasses import KW_ONLY
from math import prod

from graphops.cpu.binders.halves import in_single_precision
from graphops.cpu.binders.table import Bind, binds, lowers
from graphops.cpu.buffers import Buffer, View, layout_table
from graphops.cpu.loader import load_kernel
from graphops.cpu.target import TILE_ROWS, Target
from graphops.cpu.writer import TapeWriter
from graphops.rewrite.computation import Replacement
from ops_registry import InvalidArgumentError, Operation, Tensor
from ops_registry.core import Dims, Input, Spec, TypeVariable, dtypes, output, port
from ops_registry.linalg import MatrixProduct

_BLOCK_ROWS = 16 * TILE_ROWS  # These rows of the left factor stay in cache while the panels pass.
_MULTIPLIES_PER_NANOSECOND = 32


class PackPanels(Operation, registered=False):
    """Matrices cut into panels of `width` columns, padded with zeros: `[..., panels, depth, width]`."""

    b: Input = port(TypeVariable("T"))
    _: KW_ONLY
    transposed: bool
    width: int
    panels = output("T")

    def infer(self, b: Spec) -> Dims:
        if b.rank < 2:
            raise InvalidArgumentError("both factors must have rank 2 or more")
        depth, columns = reversed(b.dims[-2:]) if self.transposed else b.dims[-2:]
        return (*b.dims[:-2], columns and -(-columns // self.width), depth, self.width)


class PackedProduct(MatrixProduct, registered=False):
    """A product whose right factor is read from `panels`; `b` gives only its shape."""

    a: Input = port(TypeVariable("T"))
    b: Input = port("T")
    panels: Input = port("T")
    _: KW_ONLY
    transpose_a: bool
    transpose_b: bool
    product = output("T")

    @property
    def transposed(self) -> tuple[bool, bool]:
        return self.transpose_a, self.transpose_b

    def infer(self, left: Spec, right: Spec, *panels: Spec) -> Dims:
        return super().infer(left, right)


@lowers(MatrixProduct)
def pack_right_factor(op: MatrixProduct, target: Target) -> Replacement:
    if not dtypes.is_in(op.input_tensors[0].dtype, dtypes.FLOATS):
        return None
    transpose_a, transpose_b = op.transposed

    def build(a: Tensor, b: Tensor) -> Operation:
        panels = PackPanels(b, transposed=transpose_b, width=target.panel_width(b.dtype))
        return PackedProduct(a, b, panels, transpose_a=transpose_a, transpose_b=transpose_b)

    return in_single_precision(op, build)


def _matrices(buffer: Buffer, transposed: bool) -> View:
    *batch, rows, columns = range(buffer.rank)
    return buffer.view().transposed([*batch, columns, rows]) if transposed else buffer.view()


def _row_major(tape: TapeWriter, buffer: Buffer, transposed: bool) -> Buffer:
    """Return a factor with its rows in order, which takes a copy only if it is transposed."""
    matrices = _matrices(buffer, transposed)
    result = tape.allocate(buffer.dtype, matrices.shape)
    tape.assign(result, matrices)
    return result


def _batch_layout(batch: tuple[int, ...], *operands: tuple[View, int]) -> list[int]:
    """Walk the leading axes of views, each given with the number of its other axes."""
    leading = (view._replace(shape=view.shape[:-inner], strides=view.strides[:-inner]) for view, inner in operands)
    return layout_table(batch, *(view.broadcast(batch).strides for view in leading))


@binds(PackPanels)
def pack(op: PackPanels, target: Target) -> Bind:
    kernel = load_kernel(target, "gemm.pack", T=op.b.dtype)

    def bind(tape: TapeWriter, b: Buffer, panels: Buffer) -> None:
        matrices = _matrices(b, op.transposed)
        (depth, columns), (row_stride, column_stride) = matrices.shape[-2:], matrices.strides[-2:]
        tape.call(
            kernel,
            prod(panels.shape[:-2]),
            depth * op.width,
            b=b,
            panels=panels,
            depth=depth,
            columns=columns,
            row_stride=row_stride,
            column_stride=column_stride,
        )

    return bind


@binds(PackedProduct)
def packed_product(op: PackedProduct, target: Target) -> Bind:
    kernel = load_kernel(target, "gemm.multiply", T=op.a.dtype)

    def bind(tape: TapeWriter, a: Buffer, b: Buffer, panels: Buffer, product: Buffer) -> None:
        left = _row_major(tape, a, op.transpose_a)
        batch, (rows, columns) = product.shape[:-2], product.shape[-2:]
        panel_count, depth, width = panels.shape[-3:]
        if b.rank == 2:  # One right factor for all: the stack is one tall matrix.
            batch, rows, layout = (), prod(batch) * rows, layout_table((), (), ())
        else:
            layout = _batch_layout(batch, (left.view(), 2), (panels.view(), 3))
        tape.call(
            kernel,
            prod(batch) * -(-rows // _BLOCK_ROWS) * panel_count,
            min(rows + TILE_ROWS, _BLOCK_ROWS) * depth * width / _MULTIPLIES_PER_NANOSECOND,
            a=left,
            panels=panels,
            product=product,
            batch=layout,
            rows=rows,
            depth=depth,
            columns=columns,
            block_rows=_BLOCK_ROWS,
        )

    return bind


@binds(MatrixProduct)
def plain_product(op: MatrixProduct, target: Target) -> Bind:
    """Integers and complex numbers, which have no tuned kernel."""
    dtype = op.input_tensors[0].dtype
    kernel = load_kernel(target, "gemm.multiply_complex" if dtype.kind == "c" else "gemm.multiply_integers", T=dtype)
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
