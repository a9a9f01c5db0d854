"""`graphops run`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from graphops.cli.arrays import write_arrays
from graphops.cli.cluster import result_files, run_files
from graphops.cli.options import OutputFile, json_option
from graphops.cli.random_inputs import RandomInputs, takes_random_inputs
from graphops.cli.request import RequestOptions, takes_request
from graphops.cli.terminal import FINDING, escaped, print_json, say, spec_as_dict
from graphops.debugging import FirstNan, first_nan
from graphops.debugging.differences import as_stored
from ops_registry.core import Array, Spec, dtypes


@click.command()
@takes_request
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(readable=False, path_type=Path))
@click.option("--random", "is_random", is_flag=True, help="Feed random values to the inputs that are not given.")
@takes_random_inputs
@click.option("-o", "--output", type=OutputFile(".npz"), metavar="OUT.npz", help="Save the results.")
@click.option("--find-nan", is_flag=True, help="Name the first node that gives a NaN, if any does, and exit with 3.")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Fail if the run takes longer.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the model on each FILE, on this Dask cluster.")
@click.option("--output-dir", type=click.Path(file_okay=False, path_type=Path), help="Save each FILE's results here.")
@json_option
def run(
    request: RequestOptions,
    files: Sequence[Path],
    is_random: bool,
    random: RandomInputs,
    output: Path | None,
    find_nan: bool,
    timeout: float | None,
    scheduler: str | None,
    output_dir: Path | None,
    as_json: bool,
) -> None:
    """Run a model, and print its results or save them.

    A NAME is a signature's key, or a node or tensor. A FILE is an .npz file of inputs, or else the array or the
    bytes of the one input that --input does not give.
    """
    if files or scheduler or output_dir:
        if not (files and scheduler):
            raise click.UsageError("runs on a cluster need both --scheduler and a FILE; for one run here, use --input")
        if is_random or random.shapes or output or find_nan or timeout is not None:
            raise click.UsageError("--random, --shape, --output, --find-nan and --timeout do not go with --scheduler")
        _run_each(request, files, scheduler, output_dir, as_json)
        return
    with random.completing(request, is_random) as (wanted, feeds):
        session = request.model.session
        if find_nan and (found := first_nan(session, wanted, feeds, timeout=timeout)):
            _print_nan(found, as_json)
            raise SystemExit(FINDING)
        fetched = session.run(wanted, feeds, timeout=timeout)
    if find_nan:
        say("No node gives a NaN.", err=True)
    results = {name: value for name, value in fetched.items() if value is not None}
    if output:
        write_arrays(output, results)
    _print_results(results, with_values=not output, as_json=as_json)


def _run_each(
    request: RequestOptions, files: Sequence[Path], scheduler: str, folder: Path | None, as_json: bool
) -> None:
    targets, documents = result_files(files, folder) if folder else [], []
    for position, results in enumerate(run_files(request, files, scheduler)):
        if folder:
            write_arrays(targets[position], results)
        if as_json:
            outputs = {name: _as_dict(array, with_values=not folder) for name, array in results.items()}
            documents.append({"file": str(files[position]), "outputs": outputs})
        else:
            say(files[position])
            _print_results(results, with_values=not folder, as_json=False)
    if as_json:
        print_json({"files": documents})


def _print_results(results: Mapping[str, Array], with_values: bool, as_json: bool) -> None:
    if as_json:
        print_json({"outputs": {name: _as_dict(array, with_values) for name, array in results.items()}})
        return
    for name, array in results.items():
        say(f"{name}: {Spec(array.dtype, array.shape)}")
        if with_values and not dtypes.is_opaque(array.dtype):
            click.echo(escaped(np.array2string(as_stored(array))))


def _as_dict(array: Array, with_values: bool) -> dict[str, Any]:
    has_values = with_values and not dtypes.is_opaque(array.dtype)
    return spec_as_dict(Spec(array.dtype, array.shape)) | ({"values": as_stored(array).tolist()} if has_values else {})


def _print_nan(found: FirstNan, as_json: bool) -> None:
    if as_json:
        details = {"step": found.step, "count": found.count, "index": found.index}
        print_json({"first_nan": found.place._asdict() | details | _as_dict(found.value, with_values=False)})
    else:
        say(found)
