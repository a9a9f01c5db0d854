"""`graphops bench`."""

from collections.abc import Callable
from time import perf_counter

import click
import numpy as np

from graphops.cli.options import json_option
from graphops.cli.random_inputs import RandomInputs, takes_random_inputs
from graphops.cli.request import RequestOptions, takes_request
from graphops.cli.terminal import print_json, print_table, say
from graphops.runtime.inspection.text import counted, duration

_PERCENTILES = {"fastest": 0, "median": 50, "p90": 90, "p99": 99, "slowest": 100}


@click.command()
@takes_request
@takes_random_inputs
@click.option(
    "--seconds", type=click.FloatRange(0), default=2, metavar="X", show_default=True, help="How long to measure."
)
@click.option("--runs", type=click.IntRange(1), metavar="N", help="Measure this many calls instead.")
@json_option
def bench(request: RequestOptions, random: RandomInputs, seconds: float, runs: int | None, as_json: bool) -> None:
    """Time a model's loading, its first call and its later calls.

    Inputs that are not given get random values.
    """
    times = {"load": _timed(lambda: request.model)}
    with random.completing(request) as (wanted, feeds):
        start, values = perf_counter(), list(feeds.values())
        predict = request.model.session.make_callable(wanted, list(feeds))
        predict(*values)
        times["first_call"] = perf_counter() - start
        calls, end = list[float](), perf_counter() + seconds
        while len(calls) < (runs or 1) or (not runs and perf_counter() < end):
            calls.append(_timed(lambda: predict(*values)))
    times |= dict(zip(_PERCENTILES, np.percentile(calls, list(_PERCENTILES.values())).tolist(), strict=True))
    rate = len(calls) / sum(calls)
    if as_json:
        print_json({"device": request.device, "runs": len(calls), "calls_per_second": rate, "seconds": times})
    else:
        columns = [name.replace("_", " ") for name in times]
        print_table(f"{request.path} on {request.device}", columns, [list(map(duration, times.values()))], columns)
        say(f"{counted(len(calls), 'call')}, at {rate:,.1f} a second. The first call includes planning and compiling.")


def _timed(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start
