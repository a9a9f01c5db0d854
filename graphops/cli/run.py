"""`graphops run`."""

from pathlib import Path

import click
import numpy as np

from graphops.cli.arrays import write_arrays
from graphops.cli.request import Request, takes_request
from graphops.runtime.inspection.text import printable
from ops_registry.core import Spec


@click.command()
@takes_request
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT.npz", help="Save the results.")
def run(request: Request, output: Path | None) -> None:
    """Run a model, and print its results or save them. A NAME is a signature's key, or a node or tensor."""
    signature = request.signature()
    feeds = request.feeds(signature)
    fetched = signature.session.run(request.wanted(signature), feeds)
    results = {name: value for name, value in fetched.items() if value is not None}
    if output:
        write_arrays(output, results)
    for name, value in results.items():
        click.echo(printable(f"{name}: {Spec(value.dtype, value.shape)}"))
        if not output:
            click.echo(np.array2string(value))
