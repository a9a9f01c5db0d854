"""NumPy's indexing rules, spelled in TensorFlow's ops."""

from __future__ import annotations

import operator
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from ops_registry.core import dtypes
from ops_registry.core.errors import InvalidArgumentError
from ops_registry.core.operand import Operand
from ops_registry.core.registry import build

if TYPE_CHECKING:
    from ops_registry.core.tensor import Tensor

_LARGEST = np.iinfo(np.int64).max - 1


def index(tensor: Tensor, key: object) -> Tensor:
    """Return `tensor[key]`."""
    entries = [_entry(item) for item in (key if isinstance(key, tuple) else (key,))]
    if not any(map(_is_array, entries)):
        return _sliced(tensor, entries) if entries else tensor
    return _gathered(tensor, _without_masks(tensor, _without_ellipsis(tensor, entries)))


def _entry(item: Any) -> Any:
    """Return one part of a key as None, Ellipsis, a slice, an int or a Tensor."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    empty = isinstance(item, list) and not item
    tensor = (
        item.as_tensor() if isinstance(item, Operand) else build("Identity", np.zeros(0, np.int32) if empty else item)
    )
    if not dtypes.is_in(tensor.dtype, dtypes.INTEGERS) and (tensor.dtype != bool or not tensor.shape):
        raise InvalidArgumentError(f"an index is an integer, a slice, or an array of integers or bools, not {item!r}")
    return tensor


def _is_array(entry: Any) -> bool:
    return isinstance(entry, Operand) and bool(entry.as_tensor().shape)


def _as_int64(value: Any) -> Any:
    if not isinstance(value, Operand):
        try:
            return max(-_LARGEST, min(operator.index(value), _LARGEST))
        except TypeError:
            raise InvalidArgumentError(f"an index must be an integer, not {value!r}") from None
    tensor = value.as_tensor()
    if not dtypes.is_in(tensor.dtype, dtypes.INTEGERS):
        raise InvalidArgumentError(f"an index must be an integer, not {tensor!r}")
    return tensor if tensor.dtype == np.int64 else build("Cast", tensor, DstT=np.int64)


def _sliced(tensor: Tensor, entries: list[Any]) -> Tensor:
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    bounds: list[tuple[Any, Any, Any]] = []
    for position, entry in enumerate(entries):
        if entry is None or entry is Ellipsis:
            masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= 1 << position
            bounds.append((0, 0, 1))
        elif isinstance(entry, slice):
            masks["begin_mask"] |= (entry.start is None) << position
            masks["end_mask"] |= (entry.stop is None) << position
            start, stop, step = entry.start, entry.stop, entry.step
            bounds.append((0 if start is None else start, 0 if stop is None else stop, 1 if step is None else step))
        else:
            masks["shrink_axis_mask"] |= 1 << position
            bounds.append((entry, 0, 1))
    columns = [[_as_int64(bound) for bound in column] for column in zip(*bounds, strict=True)]
    return build("StridedSlice", tensor, *columns, **masks)


def _rank(tensor: Tensor) -> int:
    if tensor.shape is None:
        raise InvalidArgumentError(f"indexing with arrays needs to know the rank of {tensor!r}")
    return len(tensor.shape)


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return _rank(entry) if _is_array(entry) and entry.dtype == bool else 1


def _without_ellipsis(tensor: Tensor, entries: list[Any]) -> list[Any]:
    """Spell out the Ellipsis. One that takes no axes stays, since it still parts array indices."""
    spare = _rank(tensor) - sum(map(_axes_taken, entries))
    if spare < 0 or sum(entry is Ellipsis for entry in entries) > 1:
        raise InvalidArgumentError(f"too many indices for {tensor!r}")
    spelled: list[object] = [slice(None)] * spare or [Ellipsis]
    return [part for entry in entries for part in (spelled if entry is Ellipsis else [entry])]


def _without_masks(tensor: Tensor, entries: list[Any]) -> list[Any]:
    """Replace each array of bools with the positions where it is true, an array for each axis."""
    result, axis = [], 0
    for entry in entries:
        taken = _axes_taken(entry)
        if _is_array(entry) and entry.dtype == bool:
            sizes = build("Shape", tensor)[axis : axis + taken]
            # A mask that can be both stretched and reshaped to these sizes has exactly these sizes.
            mask = build("Reshape", entry, build("Shape", build("BroadcastTo", entry, sizes)))
            positions = build("Where", mask)
            result += [positions[:, column] for column in range(taken)]
        else:
            result.append(entry)
        axis += taken
    return result


def _gathered(tensor: Tensor, entries: list[Any]) -> Tensor:
    def selects(entry: Any) -> bool:
        return isinstance(entry, int | Operand)

    places = [place for place, entry in enumerate(entries) if selects(entry)]
    adjacent = places[-1] - places[0] == len(places) - 1
    entries = [entry for entry in entries if entry is not Ellipsis]
    basic = [slice(None) if selects(entry) else entry for entry in entries]
    if any(entry != slice(None) for entry in basic):
        tensor = _sliced(tensor, basic)

    sizes = build("Shape", tensor, out_type=np.int64)
    axes = [axis for axis, entry in enumerate(entries) if selects(entry)]
    indices = [_from_the_front(entries[axis], sizes[axis]) for axis in axes]
    if len(axes) == 1:
        return build("GatherV2", tensor, indices[0], axes[0])

    others = [axis for axis in range(_rank(tensor)) if axis not in axes]
    zeros = reduce(operator.add, indices) * 0
    points = build("Pack", [positions + zeros for positions in indices], axis=-1)
    gathered = build("GatherNd", build("Transpose", tensor, axes + others), points)
    if not adjacent or axes[0] == 0:
        return gathered
    order, count = list(range(_rank(gathered))), _rank(points) - 1
    moved = order[count : count + axes[0]] + order[:count] + order[count + axes[0] :]
    return build("Transpose", gathered, moved)


def _from_the_front(entry: Any, size: Tensor) -> Tensor:
    positions = _as_int64(entry)
    return build("SelectV2", positions < 0, size + positions, positions)
