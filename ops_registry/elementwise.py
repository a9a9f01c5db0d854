"""What the elementwise families share."""

from ops_registry.core import Dims, Input, Operation, Spec, TypeVariable, dtypes, output, port, shapes


class Elementwise(Operation, registered=False):
    """An op that applies one scalar formula at each position of its broadcast inputs."""

    def infer(self, *inputs: Spec) -> Dims:
        names = " and ".join(port.name for port in self.schema.inputs)
        return shapes.broadcast(names, *(spec.dims for spec in inputs))


class Unary(Elementwise, registered=False):
    """`y = f(x)`. A subclass that takes other dtypes declares `x` again."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))
    y = output("T")


class Binary(Elementwise, registered=False):
    """`z = f(x, y)`. A subclass that takes other dtypes declares `x` again."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS))
    y: Input = port("T")
    z = output("T")
