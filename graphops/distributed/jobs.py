"""What every job needs: a cluster to go to, and a bar that shows how far it is."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import dask
from distributed import Client, default_client
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ops_registry import FailedPreconditionError

_Item = TypeVar("_Item")


def chosen_client(client: Client | None) -> Client:
    try:
        return default_client(client)
    except ValueError:
        raise FailedPreconditionError("there is no cluster: make a dask.distributed.Client first") from None


@contextmanager
def sending_a_model() -> Iterator[None]:
    """Silence Dask's warning about a large job. It advises scattering the data, which a worker's death would lose."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        yield


def with_progress(items: Iterable[_Item], total: int, unit: str) -> Iterator[_Item]:
    """Count the items off on standard error, if that is a terminal or a notebook."""
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        disable=not (console.is_terminal or console.is_jupyter),
        redirect_stdout=sys.stdout.isatty(),  # What is printed then appears above the bar.
    ) as progress:
        yield from progress.track(items, total, description=unit)
