"""The options by which a command names a model, its inputs and what to fetch."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click

import graphops
from graphops.cli.arrays import read_array
from graphops.models.model import DEFAULT_SIGNATURE, Signature
from graphops.runtime.requests import resolve_feeds
from ops_registry import Graph, InvalidArgumentError, Operation, Tensor
from ops_registry.core import Array
from ops_registry.core.errors import not_found


def assignments(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """Read the uses of an option of the form NAME=VALUE."""
    values = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not name or not value:
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}")
        if name in values:
            raise click.BadParameter(f"{name!r} is given twice")
        values[name] = value
    return values


_OPTIONS = [
    click.argument("path", metavar="MODEL", type=click.Path(path_type=Path)),
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME=FILE.npy",
        callback=assignments,
        help="Feed a tensor. Can be repeated.",
    ),
    click.option(
        "--fetch", "fetches", multiple=True, metavar="NAME", help="Can be repeated. [default: the signature's outputs]"
    ),
    click.option("--signature", "signature_name", metavar="NAME", help="Choose among a model's signatures."),
    click.option("--tag", "tags", multiple=True, help="Choose among a SavedModel's graphs. Can be repeated."),
    click.option(
        "--checkpoint", type=click.Path(path_type=Path), help="The variables' values, if not the model's own."
    ),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="The most to use. [default: the CPUs allowed]"),
]


@dataclass(frozen=True)
class Request:
    """What those options say. A name is a signature's key, or a node or a tensor."""

    path: Path
    inputs: dict[str, str]
    fetches: tuple[str, ...]
    signature_name: str | None
    tags: tuple[str, ...]
    checkpoint: Path | None
    threads: int | None

    @cached_property
    def model(self) -> graphops.Model:
        return graphops.load(self.path, self.tags or None, self.checkpoint, threads=self.threads)

    def signature(self) -> Signature:
        """Return the named signature, the only one, or the default one. With `fetches`, an empty one will do."""
        signatures = self.model.signatures
        if self.signature_name is None and len(signatures) == 1:
            return next(iter(signatures.values()))
        if self.signature_name is None and self.fetches and DEFAULT_SIGNATURE not in signatures:
            return Signature(self.model.session, {}, {})
        return signatures[self.signature_name or DEFAULT_SIGNATURE]

    def feeds(self, signature: Signature) -> dict[Tensor, Array]:
        """An input replaces the signature's default for its tensor, by whichever name it is given."""
        arrays = [read_array(Path(file).expanduser()) for file in self.inputs.values()]
        defaults = {signature.inputs[name]: array for name, array in signature.defaults.items()}
        return defaults | dict(zip(input_tensors(signature, list(self.inputs)), arrays, strict=True))

    def wanted(self, signature: Signature) -> dict[str, Tensor | Operation]:
        wanted = dict({} if self.fetches else signature.outputs)
        for name in self.fetches:
            wanted |= {name: signature.outputs[name]} if name in signature.outputs else _named(self.model.graph, name)
        if not wanted:
            raise InvalidArgumentError(f"{self.path} has no likely outputs: name some with --fetch")
        return wanted


def takes_request(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options, and call it with a Request as its first argument."""

    @wraps(command)
    def with_request(**options: Any) -> None:
        command(Request(*(options.pop(field.name) for field in fields(Request))), **options)

    decorated: Callable[..., None] = with_request
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def input_tensors(signature: Signature, names: list[str]) -> tuple[Tensor, ...]:
    graph = signature.session.graph
    for name in names:
        if name not in signature.inputs and name not in graph:
            raise not_found("input", name, dict.fromkeys([*signature.inputs, *(op.name for op in graph)]))
    return resolve_feeds(graph, [signature.inputs.get(name, name) for name in names])


def _named(graph: Graph, name: str) -> dict[str, Tensor | Operation]:
    """A node with several outputs stands for each of them."""
    found = graph[name]
    if isinstance(found, Operation) and len(found.output_tensors) > 1:
        return {tensor.name: tensor for tensor in found.output_tensors}
    return {name: found.output_tensors[0] if isinstance(found, Operation) and found.output_tensors else found}
