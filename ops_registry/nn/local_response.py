"""Local response normalisation (LRN) and its gradient."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import (
    Array,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.core.operation import settings_of

__all__ = ["LRN", "LRNGrad"]

T = TypeVariable("T", dtypes.HALVES | {"float32"}, np.float32)


class LocalResponse(Operation, registered=False):
    """Base of `LRN` and its gradient: the attrs, and the sum of squares over neighbouring channels."""

    _: KW_ONLY
    depth_radius: int = 5
    bias: float = 1.0
    alpha: float = 1.0
    beta: float = 0.5
    output = output("T")

    def infer(self, *images: Spec) -> shapes.Shape:
        if not 0 <= self.depth_radius < 2**31:
            raise InvalidArgumentError(f"depth_radius must be in [0, {2**31}), not {self.depth_radius}")
        return shapes.merge("the shapes of the inputs", *(spec.shape for spec in images))

    def _sum_nearby(self, x: Array) -> Array:
        total = np.empty_like(x)
        for c in interruptible(range(x.shape[-1])):
            total[..., c] = x[..., max(c - self.depth_radius, 0) : c + self.depth_radius + 1].sum(-1)
        return total

    def _norm(self, x: Array) -> Array:
        return self.bias + self.alpha * self._sum_nearby(x * x)


class LRN(LocalResponse):
    """Local response normalisation across channels, as in AlexNet (`tf.nn.local_response_normalization`).

    `input` is `[batch, height, width, channels]`. The output is `input / (bias + alpha * s) ** beta`, where `s` is the
    sum of the squares of the pixel's channels that are at most `depth_radius` away. Unlike PyTorch's, `alpha` is not
    divided by the window's length.
    """

    input: Input = port(T, rank=4)

    def reference(self, input: Array) -> Array:
        return np.asarray(precise(input) * self._norm(precise(input)) ** -self.beta)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": LRNGrad(grad, self.input, self.output, **settings_of(self))}


class LRNGrad(LocalResponse):
    """Gradient of `LRN`, given that op's input, its output, and the output's gradient `input_grads`."""

    input_grads: Input = port(T, rank=4)
    input_image: Input = port("T", rank=4)
    output_image: Input = port("T", rank=4)

    no_gradient = "TensorFlow has no op for the second derivative of LRN"

    def reference(self, *inputs: Array) -> Array:
        grad, x, y = map(precise, inputs)
        norm = self._norm(x)
        return np.asarray(grad * norm**-self.beta - 2 * self.alpha * self.beta * x * self._sum_nearby(grad * y / norm))
