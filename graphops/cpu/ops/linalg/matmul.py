"""Matrix products. Packing the right factor is an op of its own, so constant weights are packed once."""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds, lowers
from graphops.cpu.ops.linalg.epilogues import Finisher, with_epilogue
from graphops.cpu.ops.linalg.panels import ONE_MATRIX, Epilogue, LeftFactor, Multiplier, Stack, blocking, call_pack
from graphops.cpu.ops.linalg.skipping import skipping_guards
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import TILE_ROWS, Target
from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.epilogue import LINEAR, WithEpilogue, curve_of
from graphops.internal_ops.matmul import MOST_SIBLINGS, PackedProduct, PackPanels, SiblingProducts, UnpackedProduct
from graphops.internal_ops.packing import outline_of, outlined, panel_dims
from graphops.passes.half_precision import in_single_precision
from graphops.steps.buffers import Buffer, View, layout_table
from graphops.steps.views.movement import contiguous, copy_across
from ops_registry import Operation, Tensor
from ops_registry.core import Spec, dtypes
from ops_registry.linalg.matmul import MatrixProduct

_BLOCK_DEPTH = 1024  # A tall product that is much deeper takes several passes, so that its panels stay in cache.
_TABLE_BYTES = 32 << 20
_TABLE_DEPTH = 256  # A shallower product would not hide the cost of transposing its result.
_FEW_ROWS = 4  # The kernel of dot products takes no more.
_DOT_ELEMENTS_PER_NANOSECOND = 8


@lowers(MatrixProduct)
def pack_right_factor(op: MatrixProduct, target: Target) -> Replacement:
    if not dtypes.is_in(op.input_tensors[0].dtype, dtypes.FLOATS):
        return None
    transpose_a, transpose_b = op.transposed

    def build(a: Tensor, b: Tensor) -> Operation:
        if transpose_b and not transpose_a and _is_better_unpacked(a.spec, b.spec):
            return UnpackedProduct(a, b)
        panels = PackPanels(b, transposed=transpose_b, width=target.panel_width(b.dtype)).panels
        is_finite = skipping_guards(a, panels, target) if len(b.shape or ()) == 2 else []
        return PackedProduct(a, outline_of(b), panels, is_finite, transpose_a=transpose_a, transpose_b=transpose_b)

    return in_single_precision(op, build)


def _is_better_unpacked(a: Spec, b: Spec) -> bool:
    """Return whether a transposed right factor is a large table, or a stack of matrices that each meet one row.

    The first is a language model's output layer, whose packed copy would be much of the model's memory. The second is
    its cache of keys, which takes longer to pack than to multiply.
    """
    if a.shape is None or b.shape is None:
        return False
    if b.rank > 2:
        return a.shape[-2] == 1
    columns, depth = (size or 0 for size in b.shape)
    return columns >= depth >= _TABLE_DEPTH and columns * depth * b.dtype.itemsize >= _TABLE_BYTES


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
    multiply = Multiplier(target, op.a.dtype, curve_of(op), bool(op.is_finite))
    known_depth = op.b.shape[-1 if op.transpose_b else -2] if op.b.shape else None
    may_take_passes = known_depth is None or known_depth >= 2 * _BLOCK_DEPTH
    finish = Finisher(target, op.a.dtype, op.curve) if isinstance(op, WithEpilogue) and may_take_passes else None

    def bind(
        tape: TapeWriter,
        a: Buffer,
        b: Buffer,
        panels: Buffer,
        is_finite: list[Buffer],
        product: Buffer,
        epilogue: Epilogue,
    ) -> None:
        left = _row_major(tape, a, op.transpose_a)
        batch, rows, depth = product.shape[:-2], product.shape[-2], left.shape[-1]
        if outlined(b).rank == 2:  # One right factor for all: the stack is one tall matrix.
            rows, stack = prod(batch) * rows, ONE_MATRIX
        else:
            stack = Stack(prod(batch), _batch_layout(batch, (left.view(), 2), (panels.view(), 4), (product.view(), 2)))
        passes = depth // _BLOCK_DEPTH if depth >= 2 * _BLOCK_DEPTH and rows > TILE_ROWS and product.count else 1
        for number in range(passes):
            part = epilogue if passes == 1 else Epilogue(residual=product if number else None)
            first = number * _BLOCK_DEPTH
            length = depth - first if number == passes - 1 else _BLOCK_DEPTH
            factor = LeftFactor(View(left, (rows,), (depth,), first), [0], length)
            multiply(tape, factor, panels, product, part, stack, is_finite, first)
        if finish and passes > 1:  # A bias is added to the whole sum, and so rounds it once.
            finish(tape, product, product, epilogue)

    return with_epilogue(op, target, bind)


@binds(SiblingProducts)
def sibling_products(op: SiblingProducts, target: Target) -> Bind:
    kernel = load_kernel(target, "linalg.siblings.multiply", T=op.a.dtype, curve=LINEAR)

    def bind(
        tape: TapeWriter, a: Buffer, b: Buffer, panels: list[Buffer], biases: list[Buffer], products: list[Buffer]
    ) -> None:
        if not products[0].count:
            return
        rows, depth, unused = prod(a.shape[:-1]), a.shape[-1], iter(biases)
        each_bias = [next(unused) if is_biased else None for is_biased in op.is_biased]
        ports: dict[str, Sequence[Buffer | None]] = {"panels": panels, "bias": each_bias, "out": products}
        pointers = {
            f"{name}_{number}": buffer
            for name, buffers in ports.items()
            for number, buffer in zip_longest(range(MOST_SIBLINGS), buffers)
        }
        units, cost, sizes = blocking(LeftFactor(View(a, (rows,), (depth,)), [0], depth), panels[0], len(panels))
        sizes |= {"columns": products[0].shape[-1], "group": panels[0].shape[-1]}
        tape.call(kernel, units, cost, **pointers, **sizes)

    return bind


@binds(UnpackedProduct)
def unpacked_product(op: UnpackedProduct, target: Target) -> Bind:
    """Take dot products for a few rows. For more, compute `transpose(b @ transpose(a))`, which packs `a` instead."""
    dtype, width = op.a.dtype, target.panel_width(op.a.dtype)
    dots, pack = (load_kernel(target, f"linalg.{name}", T=dtype) for name in ("dots.multiply", "gemm.pack"))
    multiply = Multiplier(target, dtype)

    def bind(tape: TapeWriter, a: Buffer, b: Buffer, product: Buffer) -> None:
        columns, depth = b.shape[-2:]
        batch, rows = (product.shape[:-2], a.shape[-2]) if b.rank > 2 else ((), prod(a.shape[:-1]))
        if b.rank > 2 or rows <= _FEW_ROWS:
            layout, cost = (
                _batch_layout(batch, (a.view(None if batch else (rows, depth)), 2), (b.view(), 2)),
                depth / _DOT_ELEMENTS_PER_NANOSECOND,
            )
            sizes = {"rows": rows, "depth": depth, "columns": columns}
            tape.call(dots, prod(batch) * columns, cost, a=a, b=b, out=product, batch=layout, **sizes)
            return
        panels = tape.allocate(dtype, Spec(dtype, panel_dims(1, depth, rows, width, True)).concrete_shape)
        call_pack(tape, pack, _matrices(a.view((1, rows, depth)), True), 1, panels)
        table = LeftFactor(View(b, (columns,), (depth,)), [0], depth)
        multiply(tape, table, panels, swapped := tape.allocate(dtype, (columns, rows)), Epilogue())
        copy_across(tape, _matrices(swapped.view(), True), product.view((rows, columns)))

    return bind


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
