"""Terminal output: tables, JSON and messages. Text from a model must never act as markup or a control sequence."""

import json
import math
from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import click
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from graphops.runtime.inspection.text import printable
from ops_registry.core import Spec, dtypes

FINDING = 3
"""The exit status of a command that has done its work and found a fault. 1 is an error, and 2 a wrong command line."""


def width() -> int:
    """Return the columns of the terminal. A pipe has room for anything."""
    console = Console()
    return console.width if console.is_terminal else 10_000


def escaped(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def say(line: object, err: bool = False) -> None:
    click.echo(printable(str(line)), err=err)


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], numeric: Collection[str] = ()
) -> None:
    """Print a table, with the `numeric` columns flush right."""
    table = Table(*(_column(name, name in numeric) for name in columns), box=None)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(width=width())
    with console.capture() as captured:  # A closed pipe is for the command to handle, not for rich.
        console.print(Text(printable(title), "bold"))
        console.print(table)
    click.echo("\n".join(map(str.rstrip, captured.get().splitlines())))


def _column(name: str, is_numeric: bool) -> Column:
    return Column(name, justify="right", no_wrap=True) if is_numeric else Column(name, overflow="fold")


def print_json(document: object) -> None:
    click.echo(json.dumps(_strict(document), indent=2, allow_nan=False))


def spec_as_dict(spec: Spec) -> dict[str, Any]:
    return {"dtype": dtypes.name_of(spec.dtype), "shape": spec.shape}


def _strict(value: object) -> object:
    """Spell what JSON has no form for: bytes, complex numbers, NaN and the infinities."""
    match value:
        case dict():
            return {key: _strict(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_strict, value))
        case complex():
            return _strict([value.real, value.imag])
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case bytes():
            text = value.decode(errors="replace")
            return text if text.encode() == value else {"b64": b64encode(value).decode()}
    return value
