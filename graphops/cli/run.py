"""`graphops run`."""

from pathlib import Path

import click
import numpy as np

import graphops
from graphops.cli.arrays import read_array, write_arrays
from graphops.cli.terminal import printable
from graphops.models.model import DEFAULT_SIGNATURE, Signature
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor
from ops_registry.core import Array, Spec


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--input", "inputs", multiple=True, metavar="NAME=FILE.npy", help="Feed a tensor. Can be repeated.")
@click.option(
    "--fetch", "fetches", multiple=True, metavar="NAME", help="Can be repeated. [default: the signature's outputs]"
)
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT.npz", help="Save the results.")
@click.option("--signature", "signature_name", metavar="NAME", help=f"[default: the only one, or {DEFAULT_SIGNATURE}]")
@click.option("--tag", "tags", multiple=True, help="Choose among a SavedModel's graphs. Can be repeated.")
@click.option("--checkpoint", type=click.Path(path_type=Path), help="The variables' values, if not the model's own.")
def run(
    path: Path,
    inputs: tuple[str, ...],
    fetches: tuple[str, ...],
    output: Path | None,
    signature_name: str | None,
    tags: tuple[str, ...],
    checkpoint: Path | None,
) -> None:
    """Run a model, and print its results or save them. A NAME is a signature's key, or a node or tensor."""
    arrays = _read_feeds(inputs)
    model = graphops.load(path, tags or None, checkpoint)
    default = next(iter(model.signatures)) if len(model.signatures) == 1 else DEFAULT_SIGNATURE
    unused = fetches and not signature_name and default not in model.signatures
    signature = Signature(model.session, {}, {}) if unused else model.signatures[signature_name or default]
    feeds = {signature.inputs.get(name, name): array for name, array in {**signature.defaults, **arrays}.items()}
    wanted = dict({} if fetches else signature.outputs)
    for name in fetches:
        wanted |= {name: signature.outputs[name]} if name in signature.outputs else _named(model.graph, name)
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
