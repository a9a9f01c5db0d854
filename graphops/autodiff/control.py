"""The gradients of calls, branches and loops, which compute their functions again and differentiate the copies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from graphops.autodiff.activity import Positions, varying_outputs
from graphops.autodiff.backward import GradientRequest, Terms, backpropagate, input_gradients
from graphops.autodiff.closures import Closure, aliases, branch_like, branches_of, loop
from graphops.autodiff.replay import LoopReplay, Replay
from graphops.autodiff.state import inputs_as_values, reads_of_updates
from graphops.autodiff.terms import ANY_SHAPE, total, zeros_for
from ops_registry import Tensor, constant, ops
from ops_registry.control.functional import Branching, Call, Loop
from ops_registry.core import Operand, Spec

Grads: TypeAlias = Mapping[int, Tensor]
"""Gradients, by the position of an argument or of a result."""

Results: TypeAlias = Callable[[Sequence[Tensor], Sequence[int]], Sequence[Tensor]]
"""Builds a function's results at some positions, given its arguments."""


def _pullback(results: Results, inputs: Iterable[Tensor], wanted: Positions, grads: Grads, so_far: Grads) -> Grads:
    """Return `so_far` plus the gradients of a function's `wanted` arguments, given `grads` for its results."""
    arguments = aliases(inputs)
    seeded = [*results(arguments, list(grads)), *(arguments[position] for position in so_far)]
    seeds = list(zip(aliases(seeded), aliases([*grads.values(), *so_far.values()]), strict=True))
    found = backpropagate(seeds, {arguments[position]: dtype for position, dtype in wanted.items()}, set(arguments))
    return {position: found[arguments[position]] for position in wanted if arguments[position] in found}


def _by_input(inputs: Sequence[Tensor], grads: Iterable[tuple[int, Tensor]]) -> Terms:
    return [(inputs[position], grad) for position, grad in grads]


@input_gradients.register
def _call(op: Call, request: GradientRequest) -> Terms:
    results = partial(Replay(reads_of_updates(op)).results, op.f.region)
    found = _pullback(results, inputs_as_values(op), request.wanted, request.grads, request.take_lists(op.args))
    return _by_input(op.args, found.items())


@input_gradients.register
def _branch(op: Branching, request: GradientRequest) -> Terms:
    """Make the same choice among the branches' gradients, each filled up with zeros to match the others."""
    replay, (selector, *inputs) = Replay(reads_of_updates(op)), inputs_as_values(op)
    wanted = {position - 1: dtype for position, dtype in request.wanted.items() if position}
    so_far = {position - 1: grad for position, grad in request.take_lists(op.input_tensors).items()}
    found: dict[Closure, Grads] = {}
    for region in branches_of(op):
        with Closure() as branch:
            found[branch] = _pullback(partial(replay.results, region), inputs, wanted, request.grads, so_far)
    if not (connected := sorted({position for grads in found.values() for position in grads})):
        return []
    for branch, grads in found.items():
        with branch:
            branch.returns([grads[at] if at in grads else zeros_for(inputs[at], wanted[at]) for at in connected])
    return _by_input(op.input_tensors[1:], zip(connected, branch_like(op, selector, list(found)), strict=True))


@input_gradients.register
def _loop(op: Loop, request: GradientRequest) -> Terms:
    """Run the loop again to record its iterations, then carry the gradients back through them, last to first."""
    forward = LoopReplay(Replay(reads_of_updates(op)), op, inputs_as_values(op))
    varying = varying_outputs(op, request.wanted)
    step_back, positions = _step_back(forward, varying, set(request.grads))
    if request.wanted.keys().isdisjoint(positions):
        return []
    values, grads = step_back.arguments[: len(forward.carried)], step_back.arguments[len(forward.carried) :]
    needed = set(step_back.needed())
    recorded = {place: value for place, value in enumerate(values) if value.op in needed}
    count, last, records = _recording(forward, list(recorded))

    def step(remaining: Tensor, *later: Tensor) -> list[Operand]:
        index = remaining - 1
        recalled = {value: _recalled(records[place], index, value.spec) for place, value in recorded.items()}
        return [index, *step_back.inlined(recalled | dict(zip(grads, later, strict=True)))]

    so_far = request.take_lists(op.input)
    terms = {at: [request.grads[at]] if at in request.grads else [] for at in positions}
    for position in [at for at in positions if at in so_far and at not in forward.carried]:
        terms[position].append(so_far.pop(position))
    start = [total(last[position], varying[position], terms[position]) for position in positions]
    _, *found = loop(lambda remaining, *_: remaining > 0, step, [count, *start])
    results = [(at, grad) for at, grad in zip(positions, found, strict=True) if at in request.wanted]
    return _by_input(op.input, [*results, *so_far.items()])


def _step_back(forward: LoopReplay, varying: Positions, reached: set[int]) -> tuple[Closure, list[int]]:
    """Trace the gradient of one iteration, and find the positions of the loop variables that it reaches.

    It takes the iteration's carried values and then the gradients after it, and gives those before it.
    For a variable that is only handed on, that is the sum over the iterations so far.
    """
    invariant = [Spec(t.dtype, t.shape, content=t.spec.content) for t in forward.outputs()]
    while True:
        positions = sorted(reached)
        with Closure(invariant[position] for position in forward.carried + positions) as step:
            inputs = forward.arguments(step.arguments[: len(forward.carried)])
            later = dict(zip(positions, step.arguments[len(forward.carried) :], strict=True))
            so_far = {position: later.pop(position) for position in positions if position not in forward.carried}
            found = _pullback(forward.body, inputs, varying, later, so_far)
            if found.keys() <= reached:
                step.returns([found[at] if at in found else zeros_for(inputs[at], varying[at]) for at in positions])
                return step, positions
        reached = reached | found.keys()


def _recording(forward: LoopReplay, places: list[int]) -> tuple[Tensor, list[Tensor], dict[int, Tensor]]:
    """Return the number of iterations, the loop's outputs, and for each of `places` a list of its values."""
    size = len(forward.carried)

    def step(count: Tensor, *state: Tensor) -> list[Operand]:
        values, records = state[:size], zip(places, state[size:], strict=True)
        return [count + 1, *forward.step(*values), *(ops.TensorListPushBack(r, values[at]) for at, r in records)]

    empty = [ops.EmptyTensorList(ANY_SHAPE, -1, element_dtype=forward.initial[place].dtype) for place in places]
    count, *state = loop(
        lambda _, *state: forward.goes_on(*state[:size]), step, [constant(0), *forward.initial, *empty]
    )
    return count, forward.arguments(state[:size]), dict(zip(places, state[size:], strict=True))


def _recalled(record: Tensor, index: Tensor, spec: Spec) -> Tensor:
    shape = ANY_SHAPE if spec.shape is None else [-1 if size is None else size for size in spec.shape]
    return ops.TensorListGetItem(record, index, np.array(shape, np.int32), element_dtype=spec.dtype).item
