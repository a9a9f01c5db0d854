"""A depthwise convolution and the pointwise ones around it, as one node."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from graphops.internal_ops.epilogue import WithEpilogue
from ops_registry import GraphOpsError, Operation
from ops_registry.core import Dims, Inputs, Spec, TypeList, TypeVariable, output, port
from ops_registry.core.inference import infer_outputs

_Error = TypeVar("_Error", bound=GraphOpsError)
_Item = TypeVar("_Item")


class DepthFirst(Operation, registered=False):
    """Does the work of some `stages`, each of which convolves the result of the one before, without storing those.

    Its `inputs` are the images, and then the other inputs of each stage. `is_folded` repeats the static ones.
    """

    inputs: Inputs = port(TypeList("Tin"))
    is_folded: Inputs = port(np.bool_, count="guards", static=True)
    output = output(TypeVariable("T"))

    def __init__(self, stages: Sequence[Operation]) -> None:
        self.stages, last = stages, stages[-1]
        inputs = [stages[0].input_tensors[0], *(tensor for stage in stages for tensor in stage.input_tensors[1:])]
        flags = [flag for stage in stages if isinstance(stage, WithEpilogue) for flag in stage.is_folded]
        attrs = {"Tin": tuple(tensor.dtype for tensor in inputs), "T": inputs[0].dtype, "guards": len(flags)}
        origin = last.origin.absorbing(*(stage.origin for stage in stages))
        self._join(last.graph, f"{last.name}:depth_first", inputs + flags, attrs, (), origin)

    def by_stage(self, inputs: Sequence[_Item]) -> Iterator[tuple[Operation, list[_Item]]]:
        """Yield each stage, with those of the `inputs` that follow its images."""
        rest = iter(inputs[1:])
        return ((stage, list(islice(rest, len(stage.input_tensors) - 1))) for stage in self.stages)

    def images(self, inputs: Sequence[Spec]) -> list[Spec]:
        """Return what the first stage is given, and what each stage gives."""
        images = [inputs[0]]
        for stage, others in self.by_stage(inputs):
            images += infer_outputs(stage, [images[-1], *others])
        return images

    def _output_specs(self) -> list[Spec]:
        return [self.stages[-1].as_tensor().spec]

    def infer(self, inputs: Sequence[Spec], is_folded: Any) -> Dims:
        return self.images(inputs)[-1].dims

    def blame(self, error: _Error, inputs: Sequence[Spec]) -> _Error:
        """The error already names the stage that refused its inputs."""
        return error
