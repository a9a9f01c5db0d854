"""Mapping a model over the rows of Dask arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from distributed import Client, as_completed, futures_of

from graphops.distributed.crashes import blaming, run_guarded
from graphops.distributed.jobs import chosen_client, sending_a_model, with_progress
from graphops.distributed.pickled_models import PickledModel, signature_of
from graphops.models.model import Model, Signature
from ops_registry import InvalidArgumentError
from ops_registry.core import Array, Spec, shapes
from ops_registry.core.errors import not_found


def map_array(model: Model | Signature, /, **inputs: Any) -> dict[str, da.Array]:
    """Map a model over the rows of Dask arrays (batch inference), and return a lazy array for each output.

    Each block of rows is one run, from the state that the model has now. The first block is run at once, to learn
    the outputs' shapes.

    Args:
        model: A Signature, or a Model, which stands for its only signature or else its default one.
        **inputs: The inputs by name. A Dask array is cut into blocks of rows; any other is given whole to each run.

    >>> import graphops
    >>> with graphops.Graph() as graph:
    ...     x = graphops.placeholder("int32", [None])
    ...     square = Signature(graphops.Session(graph), {"x": x}, {"y": x * x})
    >>> map_array(square, x=da.arange(5, chunks=2))["y"].compute()
    array([ 0,  1,  4,  9, 16], dtype=int32)
    """
    signature = signature_of(model)
    for name in inputs.keys() - signature.inputs.keys():
        raise not_found("input", name, signature.inputs)
    arrays = _in_blocks_of_rows({name: value for name, value in inputs.items() if isinstance(value, da.Array)})
    whole = {name: value for name, value in inputs.items() if name not in arrays}
    pickled = PickledModel(replace(signature, defaults={**signature.defaults, **whole})).as_task()

    operands = [
        item
        for name, array in arrays.items()
        for item in (array, ("rows", *(f"{name}:{n}" for n in range(1, array.ndim))))
    ]
    first = next(iter(arrays.values()))
    row_numbers = da.arange(len(first), chunks=first.chunks[:1])
    run = partial(_run, names=tuple(arrays), job=tokenize(pickled, *arrays.values()))
    results = da.blockwise(
        run, ("rows",), pickled, None, row_numbers, ("rows",), *operands, concatenate=True, meta=np.empty(0, object)
    )
    with sending_a_model():
        rows = dask.delayed(_row_specs)(results.blocks[0].to_delayed()[0]).compute()
    return {name: _output(results, name, row) for name, row in rows.items()}


def compute(arrays: Mapping[str, da.Array], client: Client | None = None) -> dict[str, Array]:
    """Compute Dask arrays together on a cluster, with a progress bar, and return them as NumPy arrays.

    Args:
        arrays: The arrays by name, as `map_array` returns them.
        client: The cluster's client, by default the current one.
    """
    client = chosen_client(client)
    with sending_a_model():
        held = client.persist(list(arrays.values()))
    blocks = futures_of(held)
    for block in with_progress(as_completed(blocks), len(blocks), "Blocks"):
        if block.status == "error":
            block.result()
    return dict(zip(arrays, client.compute(held, sync=True), strict=True))


def _in_blocks_of_rows(arrays: Mapping[str, da.Array]) -> dict[str, da.Array]:
    """Cut all of them where the first one's rows are cut, and nowhere else."""
    if not arrays:
        raise InvalidArgumentError("at least one input must be a Dask array")
    for name, array in arrays.items():
        if not array.ndim:
            raise InvalidArgumentError(f"{name} is a scalar, so it has no rows: compute it first")
        if any(map(isnan, array.shape)):
            raise InvalidArgumentError(f"the shape of {name} is unknown: call its compute_chunk_sizes() first")
    shapes.merge_size(f"the numbers of rows of {', '.join(arrays)}", *map(len, arrays.values()))
    cuts = next(iter(arrays.values())).chunks[0]
    return {name: array.rechunk((cuts, *array.shape[1:])) for name, array in arrays.items()}


def _run(pickled: PickledModel, row_numbers: Array, *blocks: Array, names: Sequence[str], job: str) -> dict[str, Array]:
    rows = f"rows {row_numbers[0]} to {row_numbers[-1]}" if row_numbers.size else "an empty block"
    with blaming(rows):
        results = run_guarded(partial(pickled.run, dict(zip(names, blocks, strict=True))), f"{job}-{rows}")
    for name, array in results.items():
        if array.shape[:1] != blocks[0].shape[:1]:
            raise InvalidArgumentError(
                f"the output {name} must have a row for each of a block's {len(blocks[0])} rows,"
                f" but has shape {shapes.show(array.shape)}"
            )
    return results


def _row_specs(results: Mapping[str, Array]) -> dict[str, Spec]:
    return {name: Spec(array.dtype, array.shape[1:]) for name, array in results.items()}


def _output(results: da.Array, name: str, row: Spec) -> da.Array:
    chunks = (*results.chunks, *((size,) for size in row.concrete_shape))
    meta = np.empty((0,) * len(chunks), row.dtype)
    return results.map_blocks(_pick, name, row, chunks=chunks, new_axis=range(1, len(chunks)), meta=meta)


def _pick(results: Mapping[str, Array], name: str, row: Spec) -> Array:
    shapes.merge(f"the shapes of the rows of the output {name} in all blocks", row.shape, results[name].shape[1:])
    return results[name]
