"""Internal ops that change shapes at any rank."""

from dataclasses import KW_ONLY

from ops_registry import Operation
from ops_registry.array.shaping import Reshaping
from ops_registry.core import (
    Array,
    Dims,
    Input,
    Inputs,
    IntsAttr,
    Spec,
    StringsAttr,
    TypeVariable,
    attr,
    output,
    port,
    shapes,
)
from ops_registry.linalg.einsum import ELLIPSIS, Equation, sizes_by_label


class ReshapeLast(Reshaping, registered=False):
    """`x` with `sizes` in place of its last `count` axes. Whoever builds it knows that they hold as much."""

    x: Input = port(TypeVariable("T"))
    _: KW_ONLY
    count: int
    sizes: IntsAttr = attr()
    y = output("T")

    def infer(self, x: Spec) -> Dims:
        return (*x.dims[: x.rank - self.count], *self.sizes)


class ConcatPrefix(Operation, registered=False):
    """`joined[:stop]` along an axis, where `joined` is a concatenation along it that starts with `first`.

    If that comes to `first` exactly, it takes no copy.
    """

    joined: Input = port(TypeVariable("T"))
    first: Input = port("T")
    _: KW_ONLY
    axis: int
    stop: int
    prefix = output("T")

    def infer(self, joined: Spec, first: Spec) -> Dims:
        dims, whole = list(joined.dims), joined.dims[self.axis]
        if whole is not None:
            dims[self.axis] = max(0, whole + self.stop) if self.stop < 0 else min(whole, self.stop)
        return tuple(dims)

    def reference(self, joined: Array, first: Array) -> Array:
        return joined[*[slice(None)] * self.axis, : self.stop]


class GroupAxes(Operation, registered=False):
    """`x` with the axes of its ellipsis first, and then one axis for each group of its labels."""

    x: Input = port(TypeVariable("T"))
    _: KW_ONLY
    subscripts: str
    groups: StringsAttr = attr()
    y = output("T")

    def infer(self, x: Spec) -> Dims:
        sizes = sizes_by_label([self.subscripts], [x])
        return (*sizes[ELLIPSIS], *(shapes.product(sizes[label][0] for label in group) for group in self.groups))

    def reference(self, x: Array) -> Array:
        ordered = Equation((self.subscripts,), ELLIPSIS + "".join(self.groups)).evaluate(x)
        return ordered.reshape(Spec(x.dtype, self.infer(Spec(x.dtype, x.shape))).concrete_shape)


class UngroupAxes(Operation, registered=False):
    """An Einsum's output, from `values` laid out by an ellipsis and then `labels`. `inputs` give only sizes."""

    values: Input = port(TypeVariable("T"))
    inputs: Inputs = port("T", count="N")
    _: KW_ONLY
    equation: str
    labels: str
    y = output("T")

    def infer(self, values: Spec, inputs: tuple[Spec, ...]) -> Dims:
        return Equation.parse(self.equation).output_dims(inputs)

    def reference(self, values: Array, inputs: tuple[Array, ...]) -> Array:
        equation, layout = Equation.parse(self.equation), ELLIPSIS + self.labels
        dims = equation._replace(output=layout).output_dims([Spec(array.dtype, array.shape) for array in inputs])
        return equation._replace(inputs=(layout,)).evaluate(values.reshape(Spec(values.dtype, dims).concrete_shape))
