"""`graphops inspect`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import click

import graphops
from graphops.cli.terminal import print_table
from graphops.runtime.inspection.text import printable
from ops_registry import Tensor
from ops_registry.core import Spec, dtypes, shapes
from ops_registry.core.function import nested_operations
from ops_registry.core.opaque import Opaque


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--tag", "tags", multiple=True, help="Choose among a SavedModel's graphs. Can be repeated.")
def inspect(path: Path, tags: tuple[str, ...]) -> None:
    """Show a model's inputs and outputs, its variables and its ops."""
    model = graphops.load(path, tags or None)
    click.echo(printable(f"{path}: {len(model.graph):,} nodes"))
    for name, signature in model.signatures.items():
        for side, ports in (("Inputs", signature.inputs), ("Outputs", signature.outputs)):
            _print_specs(
                f"{side} of {name}", {key: port.spec for key, port in ports.items() if isinstance(port, Tensor)}
            )
    _print_specs("Variables", {name: handle.content for name, handle in model.session.variables.handles().items()})

    operations = [*model.graph, *nested_operations(model.graph)]
    opaque = [op for op in operations if isinstance(op, Opaque)]
    missing = {op.type for op in opaque if not op.problem}
    counts = Counter(op.type for op in operations).most_common()
    print_table("Ops", ["type", "nodes", ""], [(t, n, "not implemented" * (t in missing)) for t, n in counts])
    if invalid := [(op.name, str(op.problem).split("\n")[0]) for op in opaque if op.problem]:
        print_table("Nodes that cannot run", ["name", "problem"], invalid)


def _print_specs(title: str, specs: Mapping[str, Spec]) -> None:
    if specs:
        rows = [(name, dtypes.name_of(spec.dtype), shapes.show(spec.shape)) for name, spec in specs.items()]
        print_table(title, ["name", "dtype", "shape"], rows)
