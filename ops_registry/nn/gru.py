"""The gated recurrent unit."""

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Input,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.nn.activations import sigmoid

__all__ = ["GRUBlockCell"]

T = TypeVariable("T", dtypes.FLOATS)


class GRUBlockCell(Operation):
    """One time step of a gated recurrent unit (GRU).

    `x` is `[batch, inputs]`; `h_prev` and all four outputs are `[batch, cells]`. `w_ru` is
    `[inputs + cells, 2 * cells]` and `w_c` is `[inputs + cells, cells]`, each with a bias for each column.

    ```text
    r, u = split(sigmoid([x, h_prev] @ w_ru + b_ru))    the reset and update gates
    c    = tanh([x, r * h_prev] @ w_c + b_c)            the candidate
    h    = u * h_prev + (1 - u) * c                     the new state
    ```

    The reset gate applies before the product, as in Keras with `reset_after=False`, and unlike PyTorch and cuDNN.
    """

    x: Input = port(T, rank=2)
    h_prev: Input = port(T, rank=2)
    w_ru: Input = port(T, rank=2)
    w_c: Input = port(T, rank=2)
    b_ru: Input = port(T, rank=1)
    b_c: Input = port(T, rank=1)
    r = output(T)
    u = output(T)
    c = output(T)
    h = output(T)

    def infer(self, x: Spec, h_prev: Spec, w_ru: Spec, w_c: Spec, b_ru: Spec, b_c: Spec) -> list[Dims]:
        batch = shapes.merge_size("the batch sizes of x and h_prev", x.dims[0], h_prev.dims[0])
        cells = shapes.merge_size("the cell counts of h_prev, w_c and b_c", h_prev.dims[1], w_c.dims[1], b_c.dims[0])
        rows, columns = shapes.total([x.dims[1], cells]), shapes.product([2, cells])
        shapes.merge_size("inputs + cells and the rows of w_ru and w_c", rows, w_ru.dims[0], w_c.dims[0])
        shapes.merge_size("2 * cells, the columns of w_ru and the size of b_ru", columns, w_ru.dims[1], b_ru.dims[0])
        return [(batch, cells)] * 4

    def reference(self, *inputs: Array) -> list[Array]:
        x, h_prev, w_ru, w_c, b_ru, b_c = map(precise, inputs)
        r, u = np.hsplit(sigmoid(np.hstack([x, h_prev]) @ w_ru + b_ru), 2)
        c = np.tanh(np.hstack([x, r * h_prev]) @ w_c + b_c)
        return [r, u, c, u * h_prev + (1 - u) * c]

    def expand(self) -> list[Operand]:
        def project(state: Operand, w: Operand, b: Operand) -> Operand:
            return ops.BiasAdd(ops.MatMul(ops.ConcatV2([self.x, state], 1), w), b)

        r, u = ops.Split(1, ops.Sigmoid(project(self.h_prev, self.w_ru, self.b_ru)), num_split=2)
        c = ops.Tanh(project(r * self.h_prev, self.w_c, self.b_c))
        return [r, u, c, u * (self.h_prev - c) + c]
