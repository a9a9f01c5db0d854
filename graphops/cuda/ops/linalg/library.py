"""Putting a contraction in a form that cuBLAS takes: one stack of matrices, each with a pitch."""

from collections.abc import Iterator, Sequence
from math import prod

from graphops.cuda.driver.blas import Matrices
from graphops.cuda.ops.linalg.contraction import Contraction, laid_out
from graphops.cuda.tape.writer import GpuWriter
from graphops.steps.buffers import View
from ops_registry.core.sizes import minimum

_WORTH_BLAS = 1 << 20  # multiplications
_LEAST_SIDE = 32  # of the matrices that a product is cut into, so that its axes merge
_MOST_COPIED_BYTES = 256 << 20

_USES_THAT_REPAY = {True: 256, False: 1024}
"""How many multiplications an element must take part in to repay its copy, on tensor cores and without them."""


def multiply_on_blas(tape: GpuWriter, contraction: Contraction) -> bool:
    """Add the steps of a product that is large, and that cuBLAS can take. Return whether it is such a one."""
    dtype, (_, rows, columns, _) = contraction.result.buffer.dtype, contraction.sizes
    if prod(contraction.sizes) < _WORTH_BLAS or minimum(rows, columns) < 2 or not (blas := tape.driver.blas):
        return False
    for form, copies in _forms(tape, contraction):
        entries = list(map(form.entries, form.groups))
        if any(len(axes) > 1 for axes in entries):
            continue
        stack, down, across, deep = (strides for [[_, *strides]] in entries)
        a, b = Matrices(stack[0], down[0], deep[0]), Matrices(stack[1], deep[1], across[1])
        out = Matrices(stack[2], down[2], across[2])
        if product := blas.product(dtype, form.sizes, a, b, out, precision=tape.precision):
            for source, target in copies:
                tape.copy(source, target)
            launch, integers = product
            tape.add_product("cublas", dtype, launch, form.left, form.right, form.result, *integers)
            return True
    return False


def _forms(tape: GpuWriter, whole: Contraction) -> Iterator[tuple[Contraction, list[tuple[View, View]]]]:
    """Yield equal contractions, the cheapest first, each with the copies that must come before it."""
    yield whole, []
    forms = [whole]
    outer = [*whole.rows[:-1], *whole.columns[:-1]]
    cut = whole._replace(batch=sorted([*whole.batch, *outer]), rows=whole.rows[-1:], columns=whole.columns[-1:])
    if outer and minimum(*cut.sizes[1:3]) >= _LEAST_SIDE:
        yield cut, []
        forms.append(cut)
    for form in forms:
        batch, rows, columns, depth = form.groups
        left = _dense(tape, form.left, [*batch, *rows, *depth], form.sizes[2])
        right = _dense(tape, form.right, [*batch, *depth, *columns], form.sizes[1])
        if left:
            yield form._replace(left=left[0]), [left[1]]
        if right:
            yield form._replace(right=right[0]), [right[1]]
        if left and right:
            yield form._replace(left=left[0], right=right[0]), [left[1], right[1]]


def _dense(tape: GpuWriter, factor: View, axes: Sequence[int], uses: int) -> tuple[View, tuple[View, View]] | None:
    """Return a factor with its `axes` in row-major order, and the copy that makes it so, if that would pay."""
    dtype, shape = factor.buffer.dtype, tuple(factor.shape[axis] for axis in axes)
    on_tensor_cores = dtype.itemsize == 2 or (dtype.itemsize == 4 and tape.precision == "tf32")
    if uses < _USES_THAT_REPAY[on_tensor_cores] or prod(shape) * dtype.itemsize > _MOST_COPIED_BYTES:
        return None
    copy = tape.allocate(dtype, shape)
    return laid_out(copy, factor.shape, axes), (factor.transposed(axes), copy.view())
