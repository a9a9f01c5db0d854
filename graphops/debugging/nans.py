"""Finding where a NaN comes from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphops.debugging.probes import Place
from graphops.debugging.watching import Found, Sighting, request_of, watch
from graphops.runtime.session import Session
from ops_registry import FailedPreconditionError, Tensor, ops
from ops_registry.control.forwarding import Forwarding
from ops_registry.core import Array, Spec, dtypes


@dataclass(frozen=True, eq=False)
class FirstNan:
    """The `value` of an output that holds a NaN. `step` says how often its node had run before, in a loop."""

    place: Place
    step: int
    value: Array

    @property
    def count(self) -> int:
        return int(np.count_nonzero(np.isnan(self.value)))

    @property
    def index(self) -> tuple[int, ...]:
        """Where the first NaN is."""
        return tuple(map(int, np.unravel_index(np.isnan(self.value).argmax(), self.value.shape)))

    def __str__(self) -> str:
        return (
            f"The first NaN comes from the {self.place}{f' in step {self.step}' * bool(self.step)}:"
            f" {self.count:,} in {Spec(self.value.dtype, self.value.shape)}, starting at {list(self.index)}"
        )


def first_nan(
    session: Session, fetches: Any, feeds: Mapping[Any, object] | None = None, *, timeout: float | None = None
) -> FirstNan | None:
    """Return the first feed, weight or result that holds a NaN on the way to `fetches`, if any does.

    It looks into calls, branches and each step of a loop. The run is made on a clone of the session.

    >>> import graphops
    >>> with graphops.Graph() as graph:
    ...     y = ops.Sqrt(graphops.placeholder("float32", name="x") - 1, name="root") + 1
    >>> print(first_nan(graphops.Session(graph), y, {"x": [1, 0]}))
    The first NaN comes from the Sqrt node 'root': 1 in float32[2], starting at [1]
    """
    region, arrays = request_of(session.graph, fetches, feeds)
    for tensor, array in arrays.items():
        if _holds_nan(array):
            return FirstNan(Place(tensor.op.name, tensor.op.type, tensor.index), 0, array)
    found: list[FirstNan] = []

    def observe(sighting: Sighting) -> None:
        if _holds_nan(sighting.value):
            found.append(FirstNan(sighting.place, sighting.step, sighting.value.copy()))
            raise Found

    watch(session, region, arrays, partial(_may_bring_nan, session), observe, timeout)
    return found[0] if found else None


def _may_bring_nan(session: Session, tensor: Tensor) -> bool:
    """Return whether a tensor needs a probe.

    A constant without NaN gets none, so it stays a constant. Nor does the read of a reference variable without NaN, so
    it stays an alias of the variable.
    """
    op = tensor.op
    if not dtypes.is_in(tensor.dtype, dtypes.INEXACT):
        return False
    if isinstance(op, ops.Const):
        return _holds_nan(op.value.array)
    if isinstance(op, Forwarding):
        with suppress(FailedPreconditionError):  # The run may be what gives the variable a value.
            return isinstance(op.input.op, ops.VariableV2) and _holds_nan(session.variables[op.input])
        return False
    return not isinstance(op, ops.IdentityN)


def _holds_nan(array: Array) -> bool:
    return dtypes.is_in(array.dtype, dtypes.INEXACT) and bool(np.isnan(array).any())
