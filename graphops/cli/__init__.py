"""The `graphops` command."""

import os
import sys
from typing import Any

import click

from graphops.cli.inspect import inspect
from graphops.cli.op_check import op_check
from graphops.cli.profile import explain, profile
from graphops.cli.run import run
from graphops.cli.terminal import escaped
from graphops.cli.warmup import warmup
from ops_registry import GraphOpsError

_INTERRUPTED, _CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Commands(click.Group):
    """Reports a user's mistake as a message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it once more at exit.
            raise SystemExit(_CLOSED_PIPE) from None
        except KeyboardInterrupt:
            raise SystemExit(_INTERRUPTED) from None
        except MemoryError as error:
            raise click.ClickException(f"out of memory: {error}") from None
        except (GraphOpsError, OSError) as error:
            raise click.ClickException(escaped(error)) from None


@click.group(cls=_Commands, commands=[explain, inspect, op_check, profile, run, warmup])
@click.version_option(package_name="graphops")
def main() -> None:
    """Run, inspect and profile TensorFlow graphs without TensorFlow."""
