"""`graphops profile` and `graphops explain`."""

from dataclasses import asdict
from pathlib import Path

import click

from graphops.cli.options import OutputFile, json_option
from graphops.cli.random_inputs import RandomInputs, takes_random_inputs
from graphops.cli.request import RequestOptions, takes_request
from graphops.cli.terminal import print_json, print_table, width
from graphops.runtime.inspection.profile import COST_COLUMNS, STEP_COLUMNS, Profile

_WIDE_TERMINAL = 160  # In fewer columns, shapes and fused nodes would leave no room for names.


@click.command()
@takes_request
@takes_random_inputs
@click.option("--runs", type=click.IntRange(1), default=10, metavar="N", show_default=True, help="How many to average.")
@click.option(
    "--top", type=click.IntRange(0), default=25, metavar="N", show_default=True, help="Steps to show; 0 is all."
)
@click.option("--trace", type=OutputFile(".json"), metavar="FILE.json", help="Write a Chrome trace.")
@json_option
def profile(
    request: RequestOptions, random: RandomInputs, runs: int, top: int, trace: Path | None, as_json: bool
) -> None:
    """Show where a model's time goes.

    Inputs that are not given get random values.
    """
    with random.completing(request) as (wanted, feeds):
        result = request.model.session.profile(wanted, feeds, runs=runs)
    if trace:
        result.write_trace(trace)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_profile(result, top)


@click.command()
@takes_request
@takes_random_inputs
@click.option("--steps", is_flag=True, help="Show the whole step list, with each kernel and guard.")
@json_option
def explain(request: RequestOptions, random: RandomInputs, steps: bool, as_json: bool) -> None:
    """Show what is fused, and what runs in Python.

    Inputs that are not given get random values.
    """
    with random.completing(request) as (wanted, feeds):
        result = request.model.session.explain(wanted, feeds)
    if as_json:
        print_json(asdict(result) | {"arena_bytes": result.arena_bytes})
    else:
        click.echo(result.steps if steps else result)


def _print_profile(result: Profile, top: int) -> None:
    shown = result.steps[: top or None]
    title = "Steps" if len(shown) == len(result.steps) else f"The slowest {len(shown)} of {len(result.steps):,} steps"
    columns = STEP_COLUMNS if width() >= _WIDE_TERMINAL else STEP_COLUMNS[: STEP_COLUMNS.index("node") + 1]
    print_table(title, columns, [step.cells()[: len(columns)] for step in shown], COST_COLUMNS)
    by_type = [(*cost.cells(), name) for name, cost in result.by_type().items()]
    print_table("By op type", [*COST_COLUMNS, "op"], by_type, COST_COLUMNS)
    click.echo(result.summary())
