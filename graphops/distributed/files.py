"""Mapping a model over files."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client

from graphops.distributed.jobs import chosen_client, sending_a_model, with_progress
from graphops.distributed.parcels import Parcel, signature_of
from graphops.models.model import Model, Signature
from ops_registry import GraphOpsError, InvalidArgumentError
from ops_registry.core import Array


def map_files(
    model: Model | Signature,
    files: Iterable[str | os.PathLike[str]],
    read: Callable[[Path], object] = np.load,
    client: Client | None = None,
) -> Iterator[dict[str, Array]]:
    """Start a run for each file on a cluster, and yield their outputs in the files' order, with a progress bar.

    A worker calls `read` with a file's absolute path. It returns the inputs by name, or the value of the one
    input that has no default. Each run starts from the state that the model has now.
    Dropping the iterator cancels the runs that are left.
    """
    if isinstance(files, str | os.PathLike):
        raise InvalidArgumentError(f"files must be a list of paths, not the one path {files}")
    signature, client, paths = signature_of(model), chosen_client(client), [Path(file).absolute() for file in files]
    needed = [name for name in signature.inputs if name not in signature.defaults]
    with sending_a_model():
        parcel = client.compute(Parcel(signature).as_task())
        runs = deque(client.map(_run_file, paths, parcel=parcel, read=read, needed=needed, pure=False))
    return with_progress(_results(runs), len(paths), "Files")


def _results(runs: deque[Any]) -> Iterator[dict[str, Array]]:
    """A worker keeps a result for as long as its future is kept here."""
    try:
        while runs:
            yield runs.popleft().result()
    finally:
        runs.clear()


def _run_file(file: Path, parcel: Parcel, read: Callable[[Path], object], needed: Sequence[str]) -> dict[str, Array]:
    try:
        return parcel.run(_by_name(read(file), needed))
    except GraphOpsError as error:
        raise type(error)(f"for {file}: {error}") from None
    except Exception as error:
        error.add_note(f"for {file}")
        raise


def _by_name(contents: object, needed: Sequence[str]) -> Mapping[str, object]:
    if isinstance(contents, Mapping):
        return contents
    if len(needed) != 1:
        raise InvalidArgumentError(f"it gives one value, but the inputs without a default are {list(needed)}")
    return {needed[0]: contents}
