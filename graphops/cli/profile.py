"""`graphops profile` and `graphops explain`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from graphops.cli.random_inputs import DEFAULT_SIZE, likely_shape, random_feeds, unfed_inputs
from graphops.cli.request import Request, assignments, input_tensors, takes_request
from graphops.cli.terminal import print_table, width
from graphops.runtime.inspection.profile import COST_COLUMNS, STEP_COLUMNS, Profile
from graphops.runtime.inspection.text import printable
from ops_registry import InvalidArgumentError, Operation, Tensor
from ops_registry.core import Array, Spec

_Shapes = dict[str, tuple[int, ...]]
_WIDE_TERMINAL = 160  # In fewer columns, shapes and fused nodes would leave no room for names.


def _shapes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> _Shapes:
    shapes = {}
    for name, text in assignments(context, option, texts).items():
        if not all(size.strip().isdecimal() for size in text.split(",")):
            raise click.BadParameter(f"{text!r} is not a list of sizes, such as 1,224,224,3")
        shapes[name] = tuple(map(int, text.split(",")))
    return shapes


_shape_option = click.option(
    "--shape",
    "shapes",
    multiple=True,
    metavar="NAME=N,N,...",
    callback=_shapes,
    help="Feed random values of this shape. Can be repeated.",
)
_size_option = click.option(
    "--size",
    type=click.IntRange(0),
    default=DEFAULT_SIZE,
    metavar="N",
    show_default=True,
    help="For the unknown sizes of other inputs, but the first, which is 1.",
)


@click.command()
@takes_request
@_shape_option
@_size_option
@click.option("--runs", type=click.IntRange(1), default=10, metavar="N", show_default=True, help="How many to average.")
@click.option(
    "--top", type=click.IntRange(0), default=25, metavar="N", show_default=True, help="Steps to show; 0 is all."
)
@click.option(
    "--trace", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.json", help="Write a Chrome trace."
)
@click.option("--json", "as_json", is_flag=True, help="Print every step as JSON.")
def profile(
    request: Request, shapes: _Shapes, size: int, runs: int, top: int, trace: Path | None, as_json: bool
) -> None:
    """Show where a model's time goes. Inputs that are not given get random values."""
    with _completed(request, shapes, size) as (wanted, feeds):
        result = request.model.session.profile(wanted, feeds, runs=runs)
    if as_json:
        click.echo(json.dumps(result.as_dict(), indent=2))
    else:
        _print_profile(result, top)
    if trace:
        result.write_trace(trace)


@click.command()
@takes_request
@_shape_option
@_size_option
def explain(request: Request, shapes: _Shapes, size: int) -> None:
    """Show how a model is run: its segments, what is fused, and what runs in Python."""
    with _completed(request, shapes, size) as (wanted, feeds):
        click.echo(request.model.session.explain(wanted, feeds))


@contextmanager
def _completed(
    request: Request, shapes: _Shapes, size: int
) -> Iterator[tuple[dict[str, Tensor | Operation], dict[Tensor, Array]]]:
    """Yield the fetches and all feeds. Say which are made up, since a failure may be due to them."""
    signature = request.signature()
    feeds, wanted = request.feeds(signature), request.wanted(signature)
    named = input_tensors(signature, [*shapes, *request.inputs])  # None may be named by both.
    chosen = dict(zip(named, shapes.values(), strict=False))
    chosen |= {tensor: likely_shape(tensor, size) for tensor in unfed_inputs(signature, wanted, {*feeds, *chosen})}
    names = {tensor: name for name, tensor in signature.inputs.items()}
    for tensor, shape in chosen.items():
        name, doubt = (
            names.get(tensor, tensor.name),
            ", though its rank is unknown" * (tensor.shape is None and not shape),
        )
        click.echo(printable(f"Random input {name}: {Spec(tensor.dtype, shape)}{doubt}"), err=True)
    feeds |= random_feeds(chosen)
    try:
        yield wanted, feeds
    except InvalidArgumentError as error:
        if not chosen:
            raise
        raise InvalidArgumentError(
            f"{error}\nThe random inputs may not suit the model: use --input or --shape."
        ) from None


def _print_profile(result: Profile, top: int) -> None:
    shown = result.steps[: top or None]
    title = "Steps" if len(shown) == len(result.steps) else f"The slowest {len(shown)} of {len(result.steps):,} steps"
    columns = STEP_COLUMNS if width() >= _WIDE_TERMINAL else STEP_COLUMNS[: STEP_COLUMNS.index("node") + 1]
    print_table(title, columns, [step.cells()[: len(columns)] for step in shown], COST_COLUMNS)
    by_type = [(*cost.cells(), name) for name, cost in result.by_type().items()]
    print_table("By op type", [*COST_COLUMNS, "op"], by_type, COST_COLUMNS)
    click.echo(result.summary())
