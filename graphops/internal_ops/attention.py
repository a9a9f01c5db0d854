"""Fused attention: one op, which need never hold all of its scores at once."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np

from ops_registry import Operation
from ops_registry.core import Array, Dims, Input, IntsAttr, Spec, TypeVariable, attr, output, port, precise, shapes


class Attention(Operation, registered=False):
    """`weights @ values`, where the weights are computed as follows, with broadcasting.

        scores = where(visible, queries @ keys * scale + bias, filler)
        weights = where(blank, 0, softmax(scores) * gate)

    Each factor is first transposed by its order, and the result by `output_order`, which keeps the last
    axis. `blank` does not vary along that axis. The factors' batch axes may differ only if it `broadcasts`.
    """

    queries: Input = port(TypeVariable("T"))
    keys: Input = port("T")
    values: Input = port("T")
    scale: Input = port("T")
    bias: Input = port("T")
    visible: Input = port(np.bool_)
    filler: Input = port("T")
    gate: Input = port("T")
    blank: Input = port(np.bool_)
    _: KW_ONLY
    query_order: IntsAttr = attr()
    key_order: IntsAttr = attr()
    value_order: IntsAttr = attr()
    output_order: IntsAttr = attr()
    broadcasts: bool
    output = output("T")

    def infer(self, queries: Spec, keys: Spec, values: Spec, *terms: Spec) -> Dims:
        left, right = _ordered(queries.dims, self.query_order), _ordered(keys.dims, self.key_order)
        scores = self._product("the queries and the keys", left, right)
        weights = shapes.broadcast("the scores and their masks", scores, *(term.dims for term in terms))
        result = self._product("the weights and the values", weights, _ordered(values.dims, self.value_order))
        return _ordered(result, self.output_order)

    def _product(self, what: str, left: Dims, right: Dims) -> Dims:
        shapes.merge_size(f"the inner sizes of {what}", left[-1], right[-2])
        join = shapes.broadcast if self.broadcasts else shapes.merge
        return (*(join(f"the batch axes of {what}", left[:-2], right[:-2]) or ()), left[-2], right[-1])

    def reference(self, *inputs: Array) -> Array:
        queries, keys, values, scale, bias, visible, filler, gate, blank = map(precise, inputs)
        product = queries.transpose(self.query_order) @ keys.transpose(self.key_order)
        scores = np.where(visible, product * scale + bias, filler)
        powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        weights = np.where(blank, 0, powers / powers.sum(-1, keepdims=True) * gate)
        return np.transpose(weights @ values.transpose(self.value_order), self.output_order)


def _ordered(dims: Dims, order: Sequence[int]) -> Dims:
    return tuple(dims[axis] for axis in order)
