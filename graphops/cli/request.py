"""The options by which a command names a model, its inputs and what to fetch."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import click

import graphops
from graphops.cli.arrays import Archive
from graphops.cli.options import (
    Decorator,
    assignments,
    checkpoint_option,
    device_option,
    gathered,
    model_argument,
    tag_option,
)
from graphops.cli.values import read_value, split_rows, user_path
from graphops.formats.composites import keys_of_port
from graphops.models.composite_values import parts_meant
from graphops.models.model import DEFAULT_SIGNATURE, Signature
from graphops.passes.precision import PRECISIONS, PrecisionName
from graphops.runtime.requests import Fetches, resolve, resolve_feeds
from ops_registry import InvalidArgumentError, NotFoundError, Operation, Tensor, ops
from ops_registry.core import Array
from ops_registry.core.errors import not_found
from ops_registry.core.function import FunctionBody


@dataclass(frozen=True)
class RequestOptions:
    """What those options say. A name is a signature's key, or a node or a tensor."""

    path: Path
    inputs: dict[str, str] = field(default_factory=dict)
    fetches: tuple[str, ...] = ()
    signature_name: str | None = None
    function_name: str | None = None
    tags: tuple[str, ...] = ()
    checkpoint: Path | None = None
    device: str = "cpu"
    threads: int | None = None
    precision: PrecisionName = "float32"
    keep_float32: tuple[str, ...] = ()

    @cached_property
    def model(self) -> graphops.Model:
        return self.load()

    @property
    def names_a_part(self) -> bool:
        """If not, some commands take the whole model, with every signature."""
        return bool(self.signature_name or self.function_name or self.fetches or self.inputs)

    def load(self) -> graphops.Model:
        return graphops.load(
            self.path,
            self.tags or None,
            self.checkpoint,
            self.device,
            self.threads,
            precision=self.precision,
            keep_float32=self.keep_float32,
        )

    def signature(self) -> Signature:
        """Return the named signature or function, or the only or default one. With `fetches`, an empty one will do."""
        signatures = self.model.signatures
        if self.function_name is not None:
            if self.signature_name is not None:
                raise click.UsageError("--signature and --function do not go together")
            return self.model.functions.signature(self.function_name)
        if self.signature_name is not None or DEFAULT_SIGNATURE in signatures:
            return signatures[self.signature_name or DEFAULT_SIGNATURE]
        if len(signatures) == 1:
            return next(iter(signatures.values()))
        if not signatures and (len(functions := self.model.functions) == 1 or "__call__" in functions):
            return functions.signature("__call__" if "__call__" in functions else next(iter(functions)))
        if self.fetches:
            return Signature(self.model.session, {}, {})
        if not signatures:
            if not self.model.functions:
                raise InvalidArgumentError(f"{self.path} has no signatures or functions: name something with --fetch")
            raise InvalidArgumentError(f"choose one of {', '.join(map(repr, self.model.functions))} with --function")
        raise InvalidArgumentError(f"choose one of {', '.join(map(repr, signatures))} with --signature")

    def input_texts(self, signature: Signature) -> dict[str, str]:
        """Return `inputs`, with the parts of a ragged input in the place of its rows."""
        texts: dict[str, str] = {}
        for name, text in self.inputs.items():
            parts = parts_meant(name, self.inputs, signature.inputs, signature.aliases)
            texts |= split_rows(name, text, parts) if "row_splits" in parts else {name: text}
        return texts

    def feeds(self, signature: Signature) -> dict[Tensor, Array]:
        """An input replaces the signature's default for its tensor, by whichever name it is given."""
        texts = self.input_texts(signature)
        given = zip(input_tensors(signature, list(texts)), texts.items(), strict=True)
        defaults = {signature.inputs[name]: array for name, array in signature.defaults.items()}
        return defaults | {tensor: read_value(name, text, tensor) for tensor, (name, text) in given}

    def wanted(self, signature: Signature) -> dict[str, Tensor | Operation]:
        wanted = dict({} if self.fetches else signature.outputs)
        for name in self.fetches:
            keys = [name] if name in signature.outputs else keys_of_port(name, signature.outputs)
            wanted |= {key: signature.outputs[key] for key in keys} or _named(signature, name)
        if not wanted:
            raise InvalidArgumentError(f"{self.path} has no likely outputs: name some with --fetch")
        return wanted


def _inputs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """An .npz file without a name stands for all of its arrays, but for those that are given by name."""
    archives = [text for text in texts if "=" not in text and text.endswith(".npz")]
    members = {name: f"{file}:{name}" for file in archives for name in Archive(user_path(file))}
    return members | assignments([text for text in texts if text not in archives], "NAME=VALUE or FILE.npz")


_CHOICES = [
    click.option(
        "--fetch", "fetches", multiple=True, metavar="NAME", help="Can be repeated. [default: the signature's outputs]"
    ),
    click.option("--signature", "signature_name", metavar="NAME", help="Choose among a model's signatures."),
    click.option("--function", "function_name", metavar="PATH", help="Choose a SavedModel's tf.function instead."),
    tag_option,
]

LOADING_OPTIONS = [
    checkpoint_option,
    device_option,
    click.option("--threads", type=click.IntRange(1), metavar="N", help="The most to use. [default: the CPUs allowed]"),
    click.option(
        "--precision",
        type=click.Choice(PRECISIONS),
        default="float32",
        show_default=True,
        help="Multiply in integers on the CPU, or in tf32 on a GPU: faster, and less exact.",
    ),
    click.option(
        "--keep-float32", multiple=True, metavar="NAME", help="Leave a node or a scope in float32. Can be repeated."
    ),
]

takes_request = gathered(
    "request",
    RequestOptions,
    [
        model_argument,
        click.option(
            "--input",
            "inputs",
            multiple=True,
            metavar="NAME=VALUE",
            callback=_inputs,
            help="Feed a number, a list, a text, FILE.npy, FILE.npz:KEY or the bytes of @FILE. Can be repeated."
            " FILE.npz without a NAME feeds all its arrays.",
        ),
        *_CHOICES,
        *LOADING_OPTIONS,
    ],
)


def takes_part(request_class: type[RequestOptions], *options: Decorator) -> Decorator:
    """For a command that does not run the model, so that its inputs are only names."""
    cuts = click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME",
        callback=lambda context, option, texts: {text.partition("=")[0]: "" for text in texts},
        help="Make a tensor an input, leaving out what only it needs. Can be repeated.",
    )
    return gathered("request", request_class, [model_argument, cuts, *_CHOICES, *options])


def input_tensors(signature: Signature, names: list[str]) -> tuple[Tensor, ...]:
    graph = signature.session.graph
    return resolve_feeds(graph, [_input(signature, signature.aliases.get(name, name)) for name in names])


def _input(signature: Signature, name: str) -> Tensor | Operation:
    try:
        return signature.inputs[name] if name in signature.inputs else _find(signature, name)
    except NotFoundError as error:
        raise NotFoundError(f"{not_found('input', name, signature.inputs)}\n  and {error}") from None


def _find(signature: Signature, name: str) -> Tensor | Operation:
    """Return what a name stands for. A short one is sought in the signature's own call."""
    return resolve(signature.session.graph, name, [signature.inputs, signature.outputs])


def unfed_inputs(
    signature: Signature, wanted: Mapping[str, Tensor | Operation], fed: Collection[Tensor], with_defaults: bool = False
) -> list[Tensor]:
    """Return the placeholders and the signature's inputs that `wanted` needs; those with a default only if asked."""
    graph = signature.session.graph
    declared = [
        tensor
        for tensor in signature.inputs.values()
        if with_defaults or not isinstance(tensor.op, ops.PlaceholderWithDefault)
    ]
    inputs = dict.fromkeys([*declared, *(op.output for op in graph if isinstance(op, ops.Placeholder))])
    fetches = Fetches(graph, wanted)
    used = FunctionBody.of([*inputs, *fed], fetches.tensors, fetches.targets).used_tensors()
    return [tensor for tensor in inputs if tensor in used and tensor not in fed]


def input_names(signature: Signature, tensors: Collection[Tensor]) -> dict[str, Tensor]:
    """Return the tensors under the names that a user would give them."""
    keys = {tensor: name for name, tensor in signature.inputs.items()}
    return {keys.get(tensor, tensor.name.removesuffix(":0")): tensor for tensor in tensors}


def _named(signature: Signature, name: str) -> dict[str, Tensor | Operation]:
    """A node with several outputs stands for each of them."""
    found = _find(signature, name)
    if isinstance(found, Operation) and len(found.output_tensors) > 1:
        return {tensor.name: tensor for tensor in found.output_tensors}
    return {name: found.output_tensors[0] if isinstance(found, Operation) and found.output_tensors else found}
