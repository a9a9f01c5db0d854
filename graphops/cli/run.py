"""`graphops run`."""

from pathlib import Path

import click
import numpy as np

import graphops
from graphops.cli.arrays import read_array, write_arrays
from graphops.cli.terminal import printable
from graphops.models.model import DEFAULT_SIGNATURE, Signature
from graphops.runtime.requests import resolve_feeds
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor
from ops_registry.core import Array, Spec
from ops_registry.core.errors import not_found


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
    signature = _signature(model, signature_name, needed=not fetches)
    feeds = _feeds(model.graph, signature, arrays)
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


def _signature(model: graphops.Model, name: str | None, needed: bool) -> Signature:
    """Return the named signature or the default one. An empty one will do if none is `needed`."""
    if name is None and len(model.signatures) == 1:
        return next(iter(model.signatures.values()))
    if name is None and not needed and DEFAULT_SIGNATURE not in model.signatures:
        return Signature(model.session, {}, {})
    return model.signatures[name or DEFAULT_SIGNATURE]


def _feeds(graph: Graph, signature: Signature, arrays: dict[str, Array]) -> dict[Tensor, Array]:
    """An input replaces the signature's default for its tensor, by whichever name it is given."""
    for name in arrays:
        if name not in signature.inputs and name not in graph:
            raise not_found("input", name, dict.fromkeys([*signature.inputs, *(op.name for op in graph)]))
    tensors = resolve_feeds(graph, [signature.inputs.get(name, name) for name in arrays])
    defaults = {signature.inputs[name]: array for name, array in signature.defaults.items()}
    return defaults | dict(zip(tensors, arrays.values(), strict=True))


def _named(graph: Graph, name: str) -> dict[str, Tensor | Operation]:
    """A node with several outputs stands for each of them."""
    found = graph[name]
    if isinstance(found, Operation) and len(found.output_tensors) > 1:
        return {tensor.name: tensor for tensor in found.output_tensors}
    return {name: found.output_tensors[0] if isinstance(found, Operation) and found.output_tensors else found}
