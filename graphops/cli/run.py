"""`graphops run`."""

from pathlib import Path

import click
import numpy as np

import graphops
from graphops.cli.arrays import read_array, write_arrays
from graphops.cli.terminal import printable
from graphops.models.model import DEFAULT_SIGNATURE
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor
from ops_registry.core import Array, Spec


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--input", "inputs", multiple=True, metavar="NAME=FILE.npy", help="Feed a tensor. Can be repeated.")
@click.option(
    "--fetch", "fetches", multiple=True, metavar="NAME", help="Can be repeated. [default: the likely outputs]"
)
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT.npz", help="Save the results.")
def run(path: Path, inputs: tuple[str, ...], fetches: tuple[str, ...], output: Path | None) -> None:
    """Run a model, and print its results or save them."""
    feeds = _read_feeds(inputs)
    model = graphops.load(path)
    wanted: dict[str, Tensor | Operation] = {**model.signatures[DEFAULT_SIGNATURE].outputs}
    if fetches:
        wanted = {key: item for name in fetches for key, item in _named(model.graph, name).items()}
    if not wanted:
        raise InvalidArgumentError(f"{path} has no likely outputs: name some with --fetch")
    results = {name: value for name, value in model.session.run(wanted, feeds).items() if value is not None}
    if output:
        write_arrays(output, results)
    for name, value in results.items():
        click.echo(printable(f"{name}: {Spec(value.dtype, value.shape)}"))
        if not output:
            click.echo(np.array2string(value))


def _read_feeds(inputs: tuple[str, ...]) -> dict[str, Array]:
    feeds = {}
    for given in inputs:
        name, _, file = given.partition("=")
        if not name or not file:
            raise click.BadParameter(f"{given!r} is not of the form NAME=FILE.npy", param_hint="--input")
        if name in feeds:
            raise click.BadParameter(f"{name!r} is given twice", param_hint="--input")
        feeds[name] = read_array(Path(file).expanduser())
    return feeds


def _named(graph: Graph, name: str) -> dict[str, Tensor | Operation]:
    """A node with several outputs stands for each of them."""
    found = graph[name]
    if isinstance(found, Operation) and len(found.output_tensors) > 1:
        return {tensor.name: tensor for tensor in found.output_tensors}
    return {name: found.output_tensors[0] if isinstance(found, Operation) and found.output_tensors else found}
