"""`graphops inspect`."""

from collections import Counter
from pathlib import Path

import click

import graphops
from graphops.cli.terminal import print_table, printable
from graphops.models.model import DEFAULT_SIGNATURE
from ops_registry.core import dtypes, shapes
from ops_registry.core.opaque import Opaque
from ops_registry.core.registry import OP_TYPES


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
def inspect(path: Path) -> None:
    """Show a model's likely inputs and outputs, its variables and its ops."""
    model = graphops.load(path)
    signature = model.signatures[DEFAULT_SIGNATURE]
    variables = {name: handle.content for name, handle in model.session.variables.handles().items()}
    click.echo(printable(f"{path}: {len(model.graph):,} nodes"))
    for title, specs in (
        ("Inputs", {name: tensor.spec for name, tensor in signature.inputs.items()}),
        ("Outputs", {name: tensor.spec for name, tensor in signature.outputs.items()}),
        ("Variables", variables),
    ):
        rows = [(name, dtypes.name_of(spec.dtype), shapes.show(spec.shape)) for name, spec in specs.items() if spec]
        if rows:
            print_table(title, ["name", "dtype", "shape"], rows)

    counts = Counter(op.type for op in model.graph).most_common()
    print_table("Ops", ["type", "nodes", ""], [(t, n, "" if t in OP_TYPES else "not implemented") for t, n in counts])
    if invalid := [
        (op.name, str(op.problem).split("\n")[0]) for op in model.graph if isinstance(op, Opaque) and op.problem
    ]:
        print_table("Nodes that cannot run", ["name", "problem"], invalid)
