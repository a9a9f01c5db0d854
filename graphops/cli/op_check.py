"""`graphops test-op`."""

import sys
from importlib import import_module
from pathlib import Path

import click

from graphops.cli.terminal import FINDING
from graphops.testing import CheckError, check_op
from ops_registry.core.registry import as_op_class


@click.command("test-op")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--import", "modules", multiple=True, metavar="MODULE", help="Import a module that defines ops.")
@click.option("--oracle", type=click.Choice(["tensorflow"]), help="Also compare with real TensorFlow.")
@click.option("--device", default="cpu", show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def op_check(names: tuple[str, ...], modules: tuple[str, ...], oracle: str | None, device: str, seed: int) -> None:
    """Run every check of `check_op` on the named ops.

    Exits with 3 if any fails.
    """
    if modules:
        sys.path.append(str(Path.cwd()))  # Unlike `python -m`, an installed command does not look there.
    for module in modules:
        if module.endswith(".py") or not all(part.isidentifier() for part in module.split(".")):
            raise click.BadParameter(f"{module!r} is not a module's name, such as my_ops", param_hint="--import")
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise click.BadParameter(str(error), param_hint="--import") from None
    failures = 0
    for op_class in [as_op_class(name) for name in names]:
        try:
            report = check_op(op_class, device=device, oracle=oracle, seed=seed)
        except CheckError as error:
            failures += 1
            click.echo(error, err=True)
        else:
            judged = f", {report.tensorflow_samples} judged by TensorFlow" if oracle else ""
            click.echo(
                f"{report.op} passes: {report.samples} samples ({report.errors} of errors{judged}),"
                f" {report.gradient_elements} gradient elements"
            )
    raise SystemExit(FINDING if failures else 0)
