"""The interface of a finished tape, and the errors that its kernels report."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from graphops.steps.buffers import Buffer
from ops_registry import InvalidArgumentError
from ops_registry.core import Array
from ops_registry.core.scope import Origin

Commit: TypeAlias = Callable[[], object]
"""Publishes the variables that a tape overwrites. It runs no Python code, so no signal handler runs within it."""


class BoundTape(Protocol):
    """The steps of a segment for one set of shapes, ready to run."""

    arena_bytes: int

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that this tape alone keeps alive."""

    def run(self, inputs: Sequence[Array], arenas: list[Any], commit: Commit | None = None) -> list[Array]:
        """Return new result arrays. `inputs` are row-major, with the shapes that were bound.

        With `commit`, either that is called and then every step runs, or neither happens, whenever Ctrl-C is pressed.
        """


Fault: TypeAlias = str | Callable[[Callable[[Buffer], Array]], str]
"""A message in which `{}` stands for the culprit, or a function that writes one, given a way to see buffers."""


class Blame(NamedTuple):
    """What to say if a step's kernel reports a fault."""

    origin: Origin
    fault: Fault

    def error(self, culprit: int, view: Callable[[Buffer], Array]) -> Exception:
        message = self.fault.format(culprit) if isinstance(self.fault, str) else self.fault(view)
        return self.origin.blame(InvalidArgumentError(message))
