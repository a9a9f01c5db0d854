"""Folding a chain of scales and shifts of each channel into weights and a bias, if their values allow it."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import Operation
from ops_registry.core import Array, Dims, Input, Spec, TypeVariable, attr, output, port
from ops_registry.core.definition.fields import StringsAttr

CHANNEL_STEPS = {"AddV2": np.add, "Mul": np.multiply, "RealDiv": np.divide}

MAX_GROWTH = 2.0**24
MAX_BIAS = 256.0


class FoldSteps(Operation, registered=False):
    """The weights and the `bias` that do the work of `steps`, each of which has a row of `operands`.

    A channel's weights lie in runs of `run` elements. The steps are folded only if that changes nothing but the
    rounding of the sum. Otherwise the weights stay, and the bias is -0. So all of this must hold:

    - The scales together magnify by MAX_GROWTH at most, and their product underflows only if one is zero.
    - No shift takes the bias beyond MAX_BIAS or cancels it, since `(x + c) - c` is a way to round `x`.
    - Each scaled weight is finite, and none underflows unless it was within MAX_GROWTH of that already, as weight decay
      leaves some. Such a weight stops at the smallest normal number, so that an infinite input stays infinite.
    """

    weights: Input = port(TypeVariable("T"))
    operands: Input = port("T", rank=2)
    _: KW_ONLY
    steps: StringsAttr = attr()
    run: int
    folded = output("T")
    bias = output("T")
    is_folded = output(np.bool_)

    def infer(self, weights: Spec, operands: Spec) -> list[Dims]:
        return [weights.dims, operands.dims[1:], ()]

    def reference(self, weights: Array, operands: Array) -> list[Array]:
        tiny, bias = np.finfo(weights.dtype).tiny, np.zeros_like(operands[0])
        scale = growth = np.ones_like(bias)
        is_safe, has_zero = np.full(bias.shape, True), np.full(bias.shape, False)
        for step, values in zip(self.steps, operands, strict=True):
            apply = CHANNEL_STEPS[step]
            before, bias = bias, apply(bias, values)
            if apply is np.add:
                is_safe &= (abs(bias) <= MAX_BIAS) & ((bias != 0) | (before == 0))
            else:
                scale, growth = apply(scale, values), growth * np.maximum(abs(apply(1, values)), 1)
                has_zero |= values == 0
        is_safe &= (growth <= MAX_GROWTH) & ((abs(scale) >= tiny) | has_zero)

        runs = weights.reshape(-1, len(scale), self.run)
        folded = runs * scale[:, None]
        underflows = (abs(folded) < tiny) & (abs(runs) >= tiny) & ~has_zero[:, None]
        folded[underflows] = np.copysign(tiny, folded[underflows])
        if is_safe.all() and (abs(runs[underflows]) < tiny * MAX_GROWTH).all() and np.isfinite(folded).all():
            return [folded.reshape(weights.shape), bias, np.array(True)]
        return [weights, np.full_like(bias, -0.0), np.array(False)]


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
