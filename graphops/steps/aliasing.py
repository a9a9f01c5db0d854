"""Aliasing: the pass that removes copies, by giving their two ends the same memory."""

from collections.abc import Collection
from dataclasses import replace

from graphops.steps.buffers import Block, Location
from graphops.steps.ir import DenseCopy, Step
from graphops.steps.lifetimes import Lifetime, lifetimes
from graphops.steps.trace import Trace
from ops_registry.core.sizes import guard_if_equal, is_same


def remove_copies(trace: Trace, dying: Collection[Block], placed: Collection[Block], faults_wait: bool) -> Trace:
    """Return the trace without the copies that it does not need, and with the others as plain launches.

    - A part of a concatenation is computed right in the whole.
    - A copy of a block that is not needed again takes over its memory. So an op that changes a part of its input
      works in place, and a result is computed where the caller will find it.

    Of the inputs, only the `dying` ones are taken over, and not by the results that the caller has already `placed`.
    """
    aliases: dict[Block, Location] = {}
    trace = replace(trace, aliases=aliases)
    inputs, results = {given.buffer.block for given in trace.inputs}, {result.block for result in trace.results}
    alive = lifetimes(trace, faults_wait=faults_wait)

    def is_temporary(block: Block) -> bool:
        return not block.is_constant and block not in inputs and block not in results

    def fills(location: Location, nbytes: int) -> bool:
        return is_same(location.offset, 0) and guard_if_equal(location.block.nbytes, nbytes)

    def merge(block: Block, base: Location) -> bool:
        aliases[block], alive[base.block] = base, alive[base.block].covering(alive.pop(block))
        return True

    def remove(position: int, copy: DenseCopy) -> bool:
        source, target = trace.resolve(copy.source), trace.resolve(copy.target)
        old, new = source.block, target.block
        if old is new or not fills(source, copy.nbytes):
            return False
        if copy.joins:
            return is_temporary(old) and is_temporary(new) and merge(old, target)
        if not fills(target, copy.nbytes) or alive[old].last > position or alive[new].first < position:
            return False
        if is_temporary(old) and (is_temporary(new) or new in results):
            return merge(old, target)
        if old in dying and (is_temporary(new) or (new in results and new not in placed)):
            alive[old] = Lifetime(0, len(trace.steps)) if new in results else alive[old]
            return merge(new, source)
        return False

    steps: list[Step] = []
    for position, step in enumerate(trace.steps):
        if not isinstance(step, DenseCopy):
            steps.append(step)
        elif not remove(position, step):
            steps.append(step.launch)
    return replace(trace, steps=steps)
