"""The profiler: running a Recording several times, and summing up the time of each node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from graphops.cpu.tape.stopwatch import BYTES, CALLS, FLOPS, NANOSECONDS, SWITCHES, Account
from graphops.runtime.inspection.profile import Profile, Span, Step
from graphops.runtime.inspection.recording import NodeRecord, Recording
from graphops.runtime.planning.registers import RegisterFile
from graphops.runtime.state.values import State
from ops_registry import Operation
from ops_registry.core import Array

_TRIALS, _SWITCHES_PER_TRIAL = 9, 100


def measure(recording: Recording, arrays: Sequence[Array], state: State, runs: int) -> Profile:
    """Profile `runs` runs, after one that traces the tapes and computes the hoisted invariants."""
    watch, switch_cost = recording.watch, _switch_cost(recording, state)

    def mean_seconds(account: Account) -> float:
        return max(0.0, account[NANOSECONDS] - account[SWITCHES] * switch_cost) / 1e9 / runs

    recording.run(arrays, state)
    watch.clear_accounts()
    for _ in range(runs):
        recording.run(arrays, state)

    by_node: dict[Operation, list[NodeRecord]] = defaultdict(list)
    for record in recording.records:
        if record.account[CALLS] and not record.is_view:
            by_node[record.op].append(record)
    seconds = {op: sum(mean_seconds(record.account) for record in records) for op, records in by_node.items()}
    overhead = mean_seconds(recording.between_nodes)
    total = sum(seconds.values()) + overhead
    steps = {op: _step(records, seconds[op], total, runs) for op, records in by_node.items()}
    spans = sorted(_spans(recording, steps), key=lambda span: (span.start, -span.stop))
    return Profile(sorted(steps.values(), key=lambda step: -step.seconds), total, overhead, runs, spans)


def _switch_cost(recording: Recording, state: State) -> float:
    """Return the nanoseconds that a native switch of the stopwatch adds to an account."""
    watch, account, trials = recording.watch, recording.watch.new_account(), []
    switches = [watch.instruction(each) for each in [*[account] * _SWITCHES_PER_TRIAL, watch.idle]]
    program = RegisterFile(recording.host, []).program([*switches])
    for _ in range(_TRIALS):
        watch.clear_accounts()
        watch.clear_log()
        program.run([], state)
        trials.append(account[NANOSECONDS])
    return min(trials) / _SWITCHES_PER_TRIAL


def _step(records: Sequence[NodeRecord], seconds: float, total: float, runs: int) -> Step:
    first, origin = records[0], records[0].op.origin
    return Step(
        seconds=seconds,
        share=seconds / total if seconds else 0.0,
        calls=sum(record.account[CALLS] for record in records) / runs,
        flops=sum(record.account[FLOPS] for record in records) / runs,
        bytes=sum(record.account[BYTES] for record in records) / runs,
        name=origin.name,
        type=origin.type,
        absorbed=tuple(other.name for other in origin.absorbed),
        runs_as=first.op.type,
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
