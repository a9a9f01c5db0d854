"""The op that stands in for scales and shifts whose folding depends on the values of variables."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import Operation
from ops_registry.core import Array, Dims, Input, Spec, TypeVariable, attr, output, port
from ops_registry.core.fields import StringsAttr

CHANNEL_STEPS = {"AddV2": np.add, "Mul": np.multiply, "RealDiv": np.divide}


class UnlessFolded(Operation, registered=False):
    """`x` if it `is_folded`. Otherwise each of `steps` in turn applies a row of `operands` to the channels of `x`.

    The channels lie along `axis`. A tape is bound for one value of `is_folded`, so a call does not test it.
    """

    x: Input = port(TypeVariable("T"))
    is_folded: Input = port(np.bool_, rank=0, static=True)
    operands: Input = port("T", rank=2)
    _: KW_ONLY
    steps: StringsAttr = attr()
    axis: int
    y = output("T")

    def infer(self, x: Spec, is_folded: Spec, operands: Spec) -> Dims:
        return x.dims

    def reference(self, x: Array, is_folded: Array, operands: Array) -> Array:
        if is_folded:
            return x
        y = np.moveaxis(x, self.axis, -1)
        for step, values in zip(self.steps, operands, strict=True):
            y = CHANNEL_STEPS[step](y, values)
        return np.moveaxis(y, -1, self.axis)
