"""The profiler: running a Recording several times, and summing up the time of each node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from graphops.internal_ops.functional_control import FunctionalControlFlow
from graphops.runtime.inspection.profile import Profile, Span, Step
from graphops.runtime.inspection.recording import NodeRecord, Recording
from graphops.runtime.state.values import State
from ops_registry import Operation
from ops_registry.core import Array


def measure(recording: Recording, arrays: Sequence[Array], state: State, runs: int) -> Profile:
    """Profile `runs` runs, after one that binds the tapes and computes the hoisted invariants."""
    watch = recording.watch
    recording.run(arrays, state)
    watch.clear_accounts()
    for _ in range(runs):
        recording.run(arrays, state)

    by_node: dict[Operation, list[NodeRecord]] = defaultdict(list)
    for record in recording.records:
        if record.account.calls and not record.is_view:
            by_node[record.op].append(record)
    seconds = {op: sum(watch.seconds(record.account) for record in records) / runs for op, records in by_node.items()}
    overhead = watch.seconds(recording.between_nodes) / runs
    total = sum(seconds.values()) + overhead
    steps = {op: _step(records, seconds[op], total, runs) for op, records in by_node.items()}
    spans = sorted(_spans(recording, steps), key=lambda span: (span.start, -span.stop))
    return Profile(sorted(steps.values(), key=lambda step: -step.seconds), total, overhead, runs, spans)


def planned_type(op: Operation) -> str:
    return op.op.type if isinstance(op, FunctionalControlFlow) else op.type


def _step(records: Sequence[NodeRecord], seconds: float, total: float, runs: int) -> Step:
    first, origin = records[0], records[0].op.origin
    return Step(
        seconds=seconds,
        share=seconds / total if seconds else 0.0,
        calls=sum(record.account.calls for record in records) / runs,
        flops=sum(record.account.calls * record.flops for record in records) / runs,
        bytes=sum(record.account.calls * record.nbytes for record in records) / runs,
        name=origin.name,
        type=origin.type,
        absorbed=tuple(other.name for other in origin.absorbed),
        runs_as=planned_type(first.op),
        in_python=first.in_python,
        within=first.within.op.origin.name if first.within else None,
        outputs=first.outputs,
    )


def _spans(recording: Recording, steps: Mapping[Operation, Step]) -> Iterator[Span]:
    """Yield each call of a step. It lasts until the clock is switched to a node outside it, or until the log ends."""
    records = {record.account: record for record in recording.records}
    log = recording.watch.log()
    running: list[tuple[NodeRecord, float]] = []
    for account, calls, time in [*log, (recording.watch.idle, 0, log[-1][2])]:
        record = records.get(account)
        goes_on = record.within if record and calls else record
        while running and running[-1][0] is not goes_on:
            ended, start = running.pop()
            if ended.op in steps:
                yield Span(steps[ended.op], start, time)
        if record and calls:
            running.append((record, time))
