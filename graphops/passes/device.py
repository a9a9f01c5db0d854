"""What the passes know about the device that they compile for."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from graphops.internal_ops.computation import Computation, Replacement
from graphops.passes.precision import IsInvariant
from ops_registry import Operation

Fusion: TypeAlias = Callable[[Computation, set[Operation]], None]
"""A fusion pass. It may join only the nodes that it is given, and adds to them any that later passes may join."""


class DeviceDescription(Protocol):
    """A device's expansions, lowerings and fusions, and which ops it has kernels for. None of this runs anything."""

    fusions: Sequence[Fusion]
    """The fusion passes whose results the device has kernels for, in the order they are applied."""

    holds_strings: bool = False
    """Whether strings can be on its tapes and in its lists."""

    attends_in_place: bool = False
    """Whether its attention reads keys and values where they lie, halves included, so that fusing always pays."""

    @abstractmethod
    def expand(self, op: Operation) -> Replacement:
        """Replace an op with its expansion into simpler ops, unless a user's kernel runs it."""

    @abstractmethod
    def lower(self, op: Operation) -> Replacement:
        """Replace an op with its expansion, or with the form that its kernel needs, such as packed weights."""

    def quantize(self, op: Operation, precision: str, is_invariant: IsInvariant) -> Replacement:
        """Replace a product with weights by one in the integers that `precision` names, if that is faster."""
        return None

    @abstractmethod
    def has_kernel(self, op: Operation) -> bool:
        """Return whether a node can run on a tape. The others run in Python."""

    @abstractmethod
    def may_fuse(self, op: Operation) -> bool:
        """Return whether a node that runs on a tape may share a kernel with others."""
