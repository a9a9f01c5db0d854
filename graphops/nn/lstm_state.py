"""The state that an LSTM carries from step to step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

import numpy as np

from graphops import functional
from graphops.cuda.arrays.dlpack import gpu_of
from graphops.functional.arguments import alike, holds_tensors
from graphops.functional.sizes import size_along
from graphops.nn.records import FrozenRecord, Value
from graphops.nn.settings import check_integer
from graphops.runtime.devices import copy_on
from graphops.runtime.session import Session
from ops_registry import Graph, InvalidArgumentError, Tensor, placeholder
from ops_registry.core import dtypes, shapes
from ops_registry.core.definition.arguments import graph_for
from ops_registry.core.dtypes import DTypeLike

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _applied(function: Callable[..., Any], *states: LstmState) -> Any:
    """Apply a function of states. NumPy cannot reach those on a GPU, so there it is run as a graph."""
    gpus = [state.device for state in states if state.device != "cpu"]
    if not gpus or None in gpus:
        return function(*states)
    with Graph() as graph:
        fed = tuple(LstmState.placeholders(state.cell.shape or (), state.cell.dtype) for state in states)
        result = function(*fed)
    return Session(graph, str(gpus[0])).run(result, {fed: states}, keep_on_device=True)


def _on_its_device(
    method: Callable[Concatenate[LstmState, _Parameters], _Result],
) -> Callable[Concatenate[LstmState, _Parameters], _Result]:
    @wraps(method)
    def apply(state: LstmState, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        return _applied(lambda state: method(state, *args, **kwargs), state)

    return apply


@dataclass(frozen=True, eq=False, repr=False)
class LstmState(FrozenRecord):
    """The state of an LSTM: `cell` and `hidden`, of one shape and dtype, both Tensors or both arrays on one device.

    Each method acts on both. A negative `dim` counts from the end.

    >>> state = LstmState.initial([2, 3, 8])
    >>> state[-1].unsqueeze_dim(-1)
    LstmState(cell=float32[3, 8, 1], hidden=float32[3, 8, 1])
    """

    cell: Value
    hidden: Value

    def __post_init__(self) -> None:
        if holds_tensors(self.cell) != holds_tensors(self.hidden):
            with graph_for(self.unpack()).building():
                for name, tensor in zip(self.members(), alike(*self.unpack()), strict=True):
                    object.__setattr__(self, name, tensor)
        super().__post_init__()
        if self.cell.shape != self.hidden.shape:
            shapes.merge("the shapes of cell and hidden", self.cell.shape, self.hidden.shape)
        if self.cell.dtype != self.hidden.dtype:
            raise InvalidArgumentError(f"cell and hidden must have one dtype, but they are {self}")
        if gpu_of(self.cell) != gpu_of(self.hidden):
            raise InvalidArgumentError(f"cell and hidden must be on one device, but they are {self}")

    def _frozen(self, member: Any) -> Any:
        if getattr(member, "is_immutable", False):
            return member
        return copy_on(gpu, member) if (gpu := gpu_of(member)) else super()._frozen(member)

    @classmethod
    def initial(
        cls, shape: Sequence[int | Tensor] | Tensor, dtype: DTypeLike = np.float32, device: str = "cpu"
    ) -> LstmState:
        """Return a state of zeros.

        Args:
            shape: The shape of each part. If a size is a Tensor, the parts are Tensors, and otherwise arrays.
            dtype: Their dtype.
            device: Where arrays live. Tensors live where their session runs.
        """
        if holds_tensors(shape):
            return cls(functional.zeros(shape, dtype), functional.zeros(shape, dtype))
        sizes = np.asarray(shape)
        if sizes.size and (sizes.dtype.kind not in "iu" or sizes.min() < 0):
            raise InvalidArgumentError(f"shape must hold sizes, but is {shape}")
        zeros = np.zeros(sizes.tolist(), dtypes.as_dtype(dtype))
        return cls(copy_on(device, zeros), copy_on(device, zeros))

    @classmethod
    def placeholders(cls, shape: Sequence[int | None], dtype: DTypeLike = np.float32, name: str = "state") -> LstmState:
        """Add `name/cell` and `name/hidden`, of this `shape` and `dtype`, to be fed with a state of arrays."""
        return cls(*(placeholder(dtype, shape, name=f"{name}/{part}") for part in cls.__match_args__))

    @property
    def shape(self) -> shapes.Shape:
        """The shape of each of the two parts."""
        return shapes.merge("the shapes of cell and hidden", self.cell.shape, self.hidden.shape)

    @property
    def device(self) -> str | None:
        """Where the arrays live, or None for Tensors."""
        return None if isinstance(self.cell, Tensor) else gpu_of(self.cell) or "cpu"

    def unpack(self) -> tuple[Value, Value]:
        """Return `(cell, hidden)`, which is the reverse of PyTorch's and Keras's order."""
        return self.cell, self.hidden

    def map_state(self, function: Callable[[Any], Any]) -> LstmState:
        """Return the state that `function` gives when it is applied to each of the two parts."""
        return LstmState(function(self.cell), function(self.hidden))

    def slice(self, *ranges: object) -> LstmState:
        """Index the leading axes with `ranges`, as NumPy does: `state.slice(0, slice(2))` is `state[0, :2]`.

        They may also be given as one tuple, such as `np.s_[1:3, :]`.
        """
        return self[ranges[0] if len(ranges) == 1 else ranges]

    @_on_its_device
    def __getitem__(self, key: Any) -> LstmState:
        return self.map_state(lambda part: part[key])

    def __iter__(self) -> NoReturn:
        """Without this, `cell, hidden = state` would quietly give two slices."""
        raise TypeError("an LstmState is not iterable: use unpack() for (cell, hidden), or chunk()")

    @_on_its_device
    def squeeze_dim(self, dim: int) -> LstmState:
        """Remove the axis `dim`, which must have size 1."""
        axis = self._axis(dim)
        if self.shape is not None:
            shapes.merge_size(f"1 and the size of axis {dim}", 1, self.shape[axis])
        return self.map_state(lambda part: self._library.squeeze(part, axis))

    @_on_its_device
    def unsqueeze_dim(self, dim: int) -> LstmState:
        """Add an axis of size 1, which is axis `dim` of the result."""
        return self.map_state(lambda part: self._library.expand_dims(part, self._axis(dim, added=1)))

    @staticmethod
    def stack(states: Sequence[LstmState], dim: int = 0) -> LstmState:
        """Stack `states` of one shape along a new axis, which is axis `dim` of the result."""
        if not states:
            raise InvalidArgumentError("there must be at least one state to stack")
        shapes.merge("the shapes of the states", *(state.shape for state in states))

        def join(*states: LstmState) -> LstmState:
            model = next((state for state in states if state.device is None), states[0])
            sides = zip(*(state.unpack() for state in states), strict=True)
            return LstmState(*(model._library.stack(parts, model._axis(dim, added=1)) for parts in sides))

        stacked: LstmState = _applied(join, *states)
        return stacked

    @_on_its_device
    def chunk(self, chunks: int, dim: int = 0) -> list[LstmState]:
        """Split the axis `dim` into pieces of `ceil(size / chunks)`, of which the last may be shorter.

        That can make fewer than `chunks`. Where the size is not yet known, empty pieces make up the number.
        """
        check_integer("chunks", chunks, 1)
        axis = self._axis(dim)
        size = size_along(self.cell, axis) if isinstance(self.cell, Tensor) else self.cell.shape[axis]
        width = (size + chunks - 1) // chunks
        cuts = [width * piece for piece in range(1, chunks) if isinstance(size, Tensor) or width * piece < size]
        return list(map(LstmState, *(self._library.split(part, cuts, axis) for part in self.unpack())))

    @property
    def _library(self) -> Any:
        return functional if isinstance(self.cell, Tensor) else np

    def _axis(self, dim: int, added: int = 0) -> int:
        return dim if self.shape is None else shapes.axis_of(dim, len(self.shape) + added)
