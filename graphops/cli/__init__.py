"""The `graphops` command."""

from typing import Any

import click

from graphops.cli.inspect import inspect
from graphops.cli.op_check import op_check
from graphops.cli.profile import explain, profile
from graphops.cli.run import run
from graphops.cli.warmup import warmup
from graphops.runtime.inspection.text import printable
from ops_registry import GraphOpsError


class _Commands(click.Group):
    """Reports a user's mistake as a message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except (GraphOpsError, OSError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=_Commands, commands=[explain, inspect, op_check, profile, run, warmup])
@click.version_option(package_name="graphops")
def main() -> None:
    """Run, inspect and profile TensorFlow graphs without TensorFlow."""
