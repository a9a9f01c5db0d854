"""Choosing the products and convolutions that skip the zeros of their left factor, as `kernels.skipping` does."""

import numpy as np

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import Bind, binds
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import BUNDLE_VECTORS, Target
from graphops.internal_ops.matmul import AreFinite
from graphops.steps.buffers import Buffer
from ops_registry import Tensor, ops
from ops_registry.array.shaping import Reshaping
from ops_registry.nn.pooling import MaximumPool

_RECTIFIERS = ops.Relu, ops.Relu6, ops.ReluGrad, ops.Relu6Grad
_KEEPERS_OF_ZEROS = Reshaping, MaximumPool, ops.Transpose, ops.PadV2, ops.ConcatV2
_MOST_KEEPERS = 4
_FEWEST_STEPS = 32
_READS_PER_NANOSECOND = 8


def follows_relu(x: Tensor) -> bool:
    """Return whether a tensor is likely to have many zeros. Only speed depends on the answer."""
    for _ in range(_MOST_KEEPERS):
        x = x.op.input_tensors[0] if isinstance(x.op, _KEEPERS_OF_ZEROS) else x
    return isinstance(x.op, _RECTIFIERS)


def skipping_guards(left: Tensor, panels: Tensor, target: Target) -> list[Tensor]:
    """Return the `is_finite` inputs of a product with these panels: one if it should skip zeros, and else none."""
    if panels.dtype != np.float32 or not panels.spec.size or not follows_relu(left):
        return []
    *stack, count, steps, _, group = panels.spec.concrete_shape
    fills_bundle = count * target.panel_vectors >= BUNDLE_VECTORS
    suits = fills_bundle and steps >= _FEWEST_STEPS and {group, *stack} == {1}
    return [AreFinite(panels).is_finite] if suits else []


@binds(AreFinite)
def are_finite(op: AreFinite, target: Target) -> Bind:
    kernel = load_kernel(target, "linalg.skipping.are_finite", T=op.weights.dtype)

    def bind(tape: TapeWriter, weights: Buffer, is_finite: Buffer) -> None:
        count = weights.count
        tape.call(kernel, 1, count / _READS_PER_NANOSECOND, weights=weights, count=count, is_finite=is_finite)

    return bind
