"""Calling the kernel that takes a depthwise convolution and its neighbours row by row, where their sizes suit it."""

from collections.abc import Sequence
from math import prod
from typing import Any

from graphops.cpu.compiler.loader import load_kernel
from graphops.cpu.ops.dispatch import BINDERS, Bind, binds
from graphops.cpu.ops.nn.windows import geometry
from graphops.cpu.tape.writer import TapeWriter
from graphops.cpu.target import DEPTH_FIRST_SCRATCH, Target
from graphops.internal_ops.convolution import PackedConvolution
from graphops.internal_ops.depth_first import DepthFirst
from graphops.internal_ops.epilogue import LINEAR, NO_ACTIVATION, activation_of
from graphops.steps.buffers import Buffer
from ops_registry import Operation, ops
from ops_registry.core import Spec

_STAGES = "expansion", "depthwise", "projection"
_MULTIPLIES_PER_NANOSECOND = 48


@binds(DepthFirst)
def depth_first(op: DepthFirst, target: Target) -> Bind:
    names = _STAGES[not isinstance(op.stages[0], PackedConvolution) :]
    activations = dict(zip(names, map(activation_of, op.stages), strict=False))
    curve, slope, low, high = next((own for own in activations.values() if own != NO_ACTIVATION), NO_ACTIVATION)
    activation = {"is_curved": curve != LINEAR, "slope": slope, "low": low, "high": high}
    activated = [int(activations.get(name, NO_ACTIVATION) != NO_ACTIVATION) for name in _STAGES]
    kernel = load_kernel(target, "nn.depth_first.convolve", T=op.output.dtype, curve=curve)
    separately = [binder(stage, target) for stage in op.stages if (binder := BINDERS.find(stage))]

    def bind(tape: TapeWriter, inputs: Sequence[Buffer], is_folded: Sequence[Buffer], out: Buffer) -> None:
        images, stages = op.images(inputs), list(op.by_stage(inputs))
        arguments = _arguments(names, stages, images) if out.count and all(flag.array for flag in is_folded) else None
        if arguments:
            rows, work = prod(out.shape[:2]), sum(map(_multiplies, stages, images[1:]))
            cost = work / rows / _MULTIPLIES_PER_NANOSECOND
            tape.call(kernel, rows, cost, images=inputs[0], out=out, activated=activated, **arguments, **activation)
            return
        source, results = inputs[0], [*(tape.allocate(out.dtype, spec.concrete_shape) for spec in images[1:-1]), out]
        for bind_stage, (stage, others), result in zip(separately, stages, results, strict=True):
            bind_stage(tape, *stage.schema.by_input([source, *others], stage.attrs), result)
            source = result

    return bind


def _multiplies(stage: tuple[Operation, list[Buffer]], result: Spec) -> int:
    return prod(result.concrete_shape[:-1]) * prod(stage[1][0].shape[-4:])


def _arguments(
    names: Sequence[str], stages: Sequence[tuple[Operation, list[Buffer]]], images: Sequence[Spec]
) -> dict[str, Any] | None:
    """Return what the kernel needs to know of the stages, unless its rows are too long or a residual broadcasts."""
    arguments: dict[str, Any] = {
        name + suffix: None for name in ("expansion", "projection") for suffix in ("", "_panels", "_bias")
    }
    for name, (stage, others), given, result in zip(names, stages, images, images[1:], strict=False):
        ports = dict(zip(stage.input_names()[1:], others, strict=True))
        _, _, columns, depth = shape = given.concrete_shape
        residual = arguments["residual"] = ports.get("residual")
        if isinstance(stage, ops.DepthwiseConv2dNative):
            if (3 * columns + result.concrete_shape[2]) * depth > DEPTH_FIRST_SCRATCH:
                return None
            arguments |= {"geometry": geometry(stage, given, (3, 3)), "channels": depth}
            arguments |= {"filter": ports["filter"], "bias": ports.get("bias")}
            continue
        panels, outputs = ports["panels"], ports["filter"].shape[-1]
        if residual and residual.shape != (*shape[:-1], outputs):
            return None
        arguments[name] = [depth, outputs, prod(panels.shape[-3:]), panels.shape[-1]]
        arguments |= {f"{name}_panels": panels, f"{name}_bias": ports.get("bias")}
    return arguments
