"""TensorFlow 1's control flow, in which dead tensors flow down untaken branches and loops are cycles.

These ops never run. `graphops.rewrite` raises them to If and While.
"""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry.core import Input, Inputs, Operation, Spec, TypeVariable, dtypes, output, port
from ops_registry.forwarding import Identity

T = TypeVariable("T", dtypes.ANY)


def _without_value(spec: Spec) -> Spec:
    """A value must not be folded into a branch that may be dead, or into a loop that changes it."""
    return Spec(spec.dtype, spec.shape, content=spec.content)


class Switch(Operation):
    """Sends `data` to the output that `pred` chooses; the other is dead."""

    data: Input = port(T)
    pred: Input = port(np.bool_)
    output_false = output(T)
    output_true = output(T)

    structural = True

    def infer(self, data: Spec, pred: Spec) -> list[Spec]:
        return [_without_value(data)] * 2


class Merge(Operation):
    """Whichever input is alive, and its position."""

    inputs: Inputs = port(T, count="N")
    output, value_index = output(T), output(np.int32)

    structural = True

    def infer(self, inputs: tuple[Spec, ...]) -> list[Spec | tuple[()]]:
        return [Spec(inputs[0].dtype, None, content=inputs[0].content), ()]


class Crossing(Operation, registered=False):
    """Carries `data` over a loop's edge."""

    data: Input = port(T)
    output = output(T)

    structural = True

    def infer(self, data: Spec) -> Spec:
        return _without_value(data)


class Enter(Crossing):
    """Into the loop `frame_name`: as a variable's first value, or as a constant for all iterations."""

    _: KW_ONLY
    frame_name: str
    is_constant: bool = False
    parallel_iterations: int = 10


class Exit(Crossing):
    """Out of a loop, as a variable's last value."""


class NextIteration(Crossing):
    """Back to the loop's Merge, as a variable's next value."""


class LoopCond(Identity):
    """Marks the predicate of a loop's Switches."""

    input: Input = port(np.bool_)
    output = output(np.bool_)

    structural = True


class RefSwitch(Switch):
    """A Switch on a reference variable."""


class RefMerge(Merge):
    """A Merge of reference variables."""


class RefEnter(Enter):
    """An Enter of a reference variable."""


class RefExit(Exit):
    """An Exit of a reference variable."""


class RefNextIteration(NextIteration):
    """A NextIteration of a reference variable."""
