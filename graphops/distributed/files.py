"""Mapping a model over files."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client, KilledWorker

from graphops.distributed.crashes import WorkerCrashError, blaming, run_guarded
from graphops.distributed.jobs import chosen_client, sending_a_model, with_progress
from graphops.distributed.pickled_models import PickledModel, signature_of
from graphops.models.model import Model, Signature
from ops_registry import InvalidArgumentError
from ops_registry.core import Array


def map_files(
    model: Model | Signature,
    files: Iterable[str | os.PathLike[str]],
    read: Callable[[Path], object] = np.load,
    client: Client | None = None,
) -> Iterator[dict[str, Array]]:
    """Start a run for each file on a Dask cluster, and yield their outputs in the files' order, with a progress bar.

    Each run starts from the state that the model has now. An error names its file, as does the WorkerCrashError for
    one that kills its worker. Dropping the iterator cancels the runs that are left.

    Args:
        model: A Signature, or a Model, which stands for its only signature or else its default one.
        files: The paths.
        read: A worker calls it with a file's absolute path. It returns the inputs by name, or the value of the one
            input that has no default.
        client: The cluster's client, by default the current one.
    """
    if isinstance(files, str | os.PathLike):
        raise InvalidArgumentError(f"files must be a list of paths, not the one path {files}")
    signature, client, paths = signature_of(model), chosen_client(client), [Path(file).absolute() for file in files]
    needed = [name for name in signature.inputs if name not in signature.defaults]
    with sending_a_model():
        pickled = client.compute(PickledModel(signature).as_task())
    job = uuid4().hex

    def start(positions: range) -> deque[Any]:
        chosen, flags = [paths[position] for position in positions], [f"{job}-{position}" for position in positions]
        return deque(client.map(_run_file, chosen, flags, pickled=pickled, read=read, needed=needed, pure=False))

    return with_progress(_results(paths, start(range(len(paths))), start), len(paths), "Files")


def _results(
    paths: Sequence[Path], runs: deque[Any], start: Callable[[range], deque[Any]]
) -> Iterator[dict[str, Array]]:
    """Yield the results in order, dropping each future so that its worker can free the result."""
    try:
        for position, path in enumerate(paths):
            try:
                yield runs.popleft().result()
            except KilledWorker:  # Dask also gives up on a file that was only beside those that killed its workers.
                runs.clear()
                result = _result_alone(path, start(range(position, position + 1)))
                runs += start(range(position + 1, len(paths)))
                yield result
    finally:
        runs.clear()


def _result_alone(path: Path, runs: deque[Any]) -> dict[str, Array]:
    try:
        result: dict[str, Array] = runs.pop().result()
    except KilledWorker as error:
        raise WorkerCrashError(f"for {path}: it kills its worker, also when it runs alone") from error
    return result


def _run_file(
    file: Path, flag: str, pickled: PickledModel, read: Callable[[Path], object], needed: Sequence[str]
) -> dict[str, Array]:
    with blaming(file):
        return run_guarded(lambda: pickled.run(_by_name(read(file), needed)), flag)


def _by_name(contents: object, needed: Sequence[str]) -> Mapping[str, object]:
    if isinstance(contents, Mapping):
        return contents
    if len(needed) != 1:
        raise InvalidArgumentError(f"it gives one value, but the inputs without a default are {list(needed)}")
    return {needed[0]: contents}
