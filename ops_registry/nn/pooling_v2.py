"""Max pooling whose `ksize` and `strides` are inputs. Unless those are constants, it runs in NumPy."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from ops_registry.core import (
    Array,
    Gradients,
    Input,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
)
from ops_registry.core.operation import detached, settings_of
from ops_registry.nn.pooling import MaxPool, MaxPoolGrad
from ops_registry.nn.pooling_argmax import MaxPoolGradGrad

__all__ = ["MaxPoolGradGradV2", "MaxPoolGradV2", "MaxPoolV2"]


class WindowAsInputs(Operation, registered=False):
    """Base of the ops that equal their `first_version`, with its attrs `ksize` and `strides` as the last two inputs."""

    first_version: ClassVar[Any]

    _: KW_ONLY
    padding: str = attr(allowed=frozenset({"SAME", "VALID"}))
    data_format: str = attr(default="NHWC", allowed=frozenset({"NHWC", "NCHW"}))
    output = output("T")

    def _settings(self, ksize: Array, strides: Array) -> dict[str, Any]:
        return settings_of(self) | {"ksize": tuple(ksize.tolist()), "strides": tuple(strides.tolist())}

    def infer(self, *inputs: Spec) -> Any:
        *images, ksize, strides = inputs
        if not (ksize.has_value and strides.has_value):
            return (None,) * 4
        return detached(self.first_version, **self._settings(ksize.array, strides.array)).infer(*images)

    def reference(self, *inputs: Array) -> Any:
        return detached(self.first_version, **self._settings(*inputs[-2:])).reference(*inputs[:-2])

    def expand(self) -> Operand | None:
        *images, ksize, strides = self.input_tensors
        if not (ksize.spec.has_value and strides.spec.has_value):
            return None
        built: Operand = self.first_version(*images, **self._settings(ksize.spec.array, strides.spec.array))
        return built


class MaxPoolV2(WindowAsInputs):
    """2-D max pooling: `MaxPool`, with `ksize` and `strides` as inputs, and without explicit padding."""

    first_version = MaxPool

    input: Input = port(TypeVariable("T", dtypes.REALS - {"uint32", "uint64"}, np.float32))
    ksize: Input = port(np.int32, rank=1, static=True)
    strides: Input = port(np.int32, rank=1, static=True)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": MaxPoolGradV2(self.input, self.output, grad, self.ksize, self.strides, **settings_of(self))}


class MaxPoolGradV2(WindowAsInputs):
    """Gradient of `MaxPoolV2`: `MaxPoolGrad`, with `ksize` and `strides` as inputs."""

    first_version: ClassVar[Any] = MaxPoolGrad

    orig_input: Input = port(TypeVariable("T", dtypes.REALS, np.float32))
    orig_output: Input = port("T")
    grad: Input = port("T")
    ksize: Input = port(np.int32, rank=1, static=True)
    strides: Input = port(np.int32, rank=1, static=True)

    def gradient(self, grad: Tensor) -> Gradients:
        adjoint = MaxPoolGradV2 if isinstance(self, MaxPoolGradGradV2) else MaxPoolGradGradV2
        return {"grad": adjoint(self.orig_input, self.orig_output, grad, self.ksize, self.strides, **settings_of(self))}


class MaxPoolGradGradV2(MaxPoolGradV2):
    """Second-order gradient of `MaxPoolV2`: `MaxPoolGradGrad`, with `ksize` and `strides` as inputs."""

    first_version = MaxPoolGradGrad

    orig_input: Input = port(TypeVariable("T", dtypes.REALS))
