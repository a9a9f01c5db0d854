"""Printing steps: a text of a program or of a trace, which is the same in every process since it has no address.

A register is `r3`, a block of memory `b3`, and a traced size `$3`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from graphops.steps.buffers import Block, Buffer, Location
from graphops.steps.ir import (
    AssignStep,
    Commit,
    DenseCopy,
    Fork,
    Host,
    IfStep,
    Instruction,
    Launch,
    LoopStep,
    Register,
    Run,
    Step,
    Steps,
)
from graphops.steps.trace import Trace
from ops_registry.core.dtypes import name_of
from ops_registry.core.sizes import TracedSize, plain
from ops_registry.core.sizes import operators as o

_Lines: TypeAlias = Iterator[str]


def indented(lines: Iterable[str], levels: int = 1) -> _Lines:
    return ("  " * levels + line for line in lines)


def program_lines(steps: Steps, details: Callable[[Run | Host], Iterable[str]] = lambda step: ()) -> _Lines:
    """Yield the text of a program, with the `details` of each segment beneath its step.

    >>> import numpy as np
    >>> flag, old, new = (Register(number, np.dtype(bool)) for number in range(3))
    >>> list(program_lines([IfStep([flag], [[AssignStep(new, old, is_move=True)], [AssignStep(new, flag)]])]))
    ['if r0:', '  r2 = move r1', 'else:', '  r2 = copy r0']
    """

    def lines(step: Step) -> _Lines:
        match step:
            case AssignStep():
                yield f"{_register(step.target)} = {'move' if step.is_move else 'copy'} {_register(step.source)}"
            case Instruction():
                yield _call(
                    step.kernel, step.fallback, [r for r in step.operands if r not in step.outputs], step.settings
                )
            case Run() | Host():
                yield _call("run" if isinstance(step, Run) else "host", step, step.inputs)
                yield from indented(details(step))

    return _nested(steps, lines, _register)


def trace_lines(trace: Trace) -> _Lines:
    """Yield the text of a trace: its inputs, guards and size program, its steps, its results, and where blocks lie."""
    return _TracePrinter(trace).lines()


def _nested(steps: Steps, lines: Callable[[Step], _Lines], name: Callable[[Any], str]) -> _Lines:
    """Yield the text of loops, branches and forks, given the `lines` of each other step and the `name` of a flag."""

    def inner(body: Steps) -> _Lines:
        return indented(_nested(body, lines, name) if body else ["pass"])

    for step in steps:
        match step:
            case LoopStep():
                yield "loop:" + _comment([step.node])
                yield from inner(step.test) if step.test else ()
                yield f"  break unless {name(step.flag)}"
                yield from inner(step.body)
            case IfStep():
                for number, (flag, branch) in enumerate(zip(step.flags, step.branches, strict=False)):
                    yield f"elif {name(flag)}:" if number else f"if {name(flag)}:" + _comment([step.node])
                    yield from inner(branch)
                yield from ("else:", *inner(step.branches[-1])) if step.branches[-1] else ()
            case Fork():
                for number, branch in enumerate(step.branches):
                    yield "beside:" if number else "fork:"
                    yield from inner(branch)
            case _:
                yield from lines(step)


def _register(register: Register) -> str:
    return f"r{register.number}"


def _call(name: str, step: Run | Host, inputs: Sequence[Register], settings: Sequence[int] = ()) -> str:
    arguments = [*("last " * (each in step.dying) + _register(each) for each in inputs), *map(str, settings)]
    targets = ", ".join(map(_register, step.outputs)) + " = " * bool(step.outputs)
    return f"{targets}{name}({', '.join(arguments)})" + _comment(step.segment.operations if step.segment else [])


def _comment(nodes: Sequence[Any]) -> str:
    ends = dict.fromkeys(node.origin.name for node in (*nodes[:1], *nodes[-1:]) if node is not None)
    return f"  # {' to '.join(ends)}" * bool(ends)


class _TracePrinter:
    """Numbers the blocks in the order that it meets them, and leaves out the sizes that nothing uses."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._blocks, self._used = trace, list[Block](), set[int]()
        self._numbers: dict[Block, int] = {}

    def lines(self) -> _Lines:
        trace = self._trace
        inputs = [self._input(*given) for given in trace.inputs]
        steps = list(_nested(trace.steps, self._step, self._value))
        results = [self._tensor(result, result.shape) for result in trace.results]
        for result, given in trace.borrowed.items():
            results[result] += f", borrowed from input {given}"
        blocks = [line for block in self._blocks if (line := self._block(block))]  # An alias may add its base.
        arena = [f"{self._value(trace.arena_bytes)} bytes"] if trace.offsets else []
        guards = [size for size in trace.sizes.sizes if size.operator in o.GUARDS]
        sections = {
            "inputs": inputs,
            "equality guards": [self._guard(size) for size in guards if size.operator == o.REQUIRE_EQUAL],
            "other guards": [self._guard(size) for size in guards if size.operator != o.REQUIRE_EQUAL],
            "sizes": self._sizes(),
            "steps": steps,
            "results": results,
            "blocks": blocks,
            "arena": arena,
        }
        for title, lines in sections.items():
            yield from [f"{title}: {lines[0]}"] if len(lines) == 1 else [f"{title}:", *indented(lines)] if lines else []

    def _input(self, buffer: Buffer, sizes: Sequence[Any], fixed: bytes | None) -> str:
        """Show each size that a call supplies, with the value that it had in the traced one."""
        shown = [f"${size.number}={size.hint}" for size in sizes]
        elements = f" holding [{', '.join(shown[buffer.rank :])}]" * (len(shown) > buffer.rank)
        return self._tensor(buffer, shown[: buffer.rank]) + elements + " with fixed elements" * (fixed is not None)

    def _tensor(self, buffer: Buffer, shape: Iterable[Any]) -> str:
        return f"{self._value(buffer.location)} {name_of(buffer.dtype)}[{', '.join(map(self._value, shape))}]"

    def _step(self, step: Step) -> _Lines:
        match step:
            case Commit():
                yield "commit"
            case DenseCopy():
                yield from self._step(step.launch)
            case Launch():
                arguments = ", ".join(f"{name}={self._value(value)}" for name, value in step.arguments.items())
                units = self._value(step.units) + ", shared" * step.is_shared
                yield f"{step.kernel.name}[{units}]({arguments})  # {step.origin.name}"

    def _block(self, block: Block) -> str:
        """Return where a block lies, or nothing for an input or a result that has memory of its own."""
        trace, name = self._trace, f"b{self._numbers[block]}"
        if block.elements is not None:
            return f"{name} = [{', '.join(map(self._value, block.elements))}]"
        if block.contents is not None:
            place = "of a constant"
        elif block in trace.aliases:
            place = f"at {self._value(trace.aliases[block])}"
        elif block in trace.offsets:
            place = f"at arena+{self._value(trace.offsets[block])}"
        else:
            return ""
        return f"{name} = {self._value(block.nbytes)} bytes {place}"

    def _guard(self, guard: TracedSize) -> str:
        asker = self._trace.sizes.askers[guard.number]
        return self._formula(guard) + f"  # {asker}" * bool(asker)

    def _sizes(self) -> list[str]:
        """Go from the last to the first, since writing a size makes its operands count as used."""
        used = (size for size in reversed(self._trace.sizes.sizes) if size.number in self._used)
        return [f"${size.number} = {self._formula(size)}" for size in used if size.operator != o.INPUT][::-1]

    def _formula(self, size: TracedSize) -> str:
        return o.OPERATORS[size.operator][0].format(self._size(size.left), self._size(size.right))

    def _size(self, size: Any) -> str:
        if not isinstance(size, TracedSize):
            return str(size)
        self._used.add(size.number)
        return f"${size.number}"

    def _value(self, value: Any) -> str:
        if not isinstance(value, Location):
            return self._size(plain(value))
        if value.block not in self._numbers:
            self._numbers[value.block] = len(self._blocks)
            self._blocks.append(value.block)
        return f"b{self._numbers[value.block]}+{self._value(value.offset)}".removesuffix("+0")
