"""The ops that replace TensorList ops once a list is stored as the rows of one tensor."""

import numpy as np

from ops_registry import InvalidArgumentError, Operation
from ops_registry.control.tensor_lists import check_rows
from ops_registry.core import Input, Spec, TypeVariable, output, port, shapes
from ops_registry.core.shapes import Dims


class OnRows(Operation, registered=False):
    rows: Input = port(TypeVariable("T"))
    output = output("T")


class Item(OnRows, registered=False):
    """The row at `index`."""

    index: Input = port(np.int32, rank=0)

    def infer(self, rows: Spec, index: Spec) -> Dims:
        check_rows(rows)
        return rows.dims[1:]


class Leading(OnRows, registered=False):
    """The first `count` rows."""

    count: Input = port(np.int32, rank=0, static=True)

    def infer(self, rows: Spec, count: Spec) -> Dims:
        check_rows(rows)
        _check_within(count.sizes[0], rows.dims[0])
        return shapes.checked((*count.sizes, *rows.dims[1:]))


class Extended(OnRows, registered=False):
    """The rows, of which there must be `count`, and then zeros up to `size`."""

    count: Input = port(np.int32, rank=0, static=True)
    size: Input = port(np.int32, rank=0, static=True)

    def infer(self, rows: Spec, count: Spec, size: Spec) -> Dims:
        check_rows(rows, count.sizes[0])
        _check_within(count.sizes[0], size.sizes[0])
        return shapes.checked((*size.sizes, *rows.dims[1:]))


def _check_within(count: shapes.Size, size: shapes.Size) -> None:
    if count is not None and size is not None and count > size >= 0:
        raise InvalidArgumentError(f"index {size} is outside [0, {size})")
