"""Showing text that came from a model, which must never act as markup or as a control sequence."""

from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from graphops.runtime.inspection.text import printable


def width() -> int:
    """Return the columns of the terminal. A pipe has room for anything."""
    console = Console()
    return console.width if console.is_terminal else 10_000


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], numeric: Collection[str] = ()
) -> None:
    """Print a table, with the `numeric` columns flush right."""
    table = Table(*(_column(name, name in numeric) for name in columns), box=None)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(width=width())
    console.print(Text(printable(title), "bold"))
    console.print(table)


def _column(name: str, is_numeric: bool) -> Column:
    return Column(name, justify="right", no_wrap=True) if is_numeric else Column(name, overflow="fold")
