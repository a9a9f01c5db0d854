"""Einstein summation: tensor contractions, and the parsing of their equations."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Inputs,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.math.elementwise import sum_to_shape_of

__all__ = ["Einsum"]

ELLIPSIS = "."
"""Subscripts have one character for each label, and this one for "..."."""

_SUBSCRIPTS = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_EQUATION = re.compile(rf"{_SUBSCRIPTS}(?:,{_SUBSCRIPTS})?->{_SUBSCRIPTS}")


class Equation(NamedTuple):
    """The subscripts of each input, and of the output.

    >>> Equation.parse("...ij,j->...i")
    Equation(inputs=('.ij', 'j'), output='.i')
    """

    inputs: tuple[str, ...]
    output: str

    @classmethod
    def parse(cls, text: str) -> "Equation":
        if not _EQUATION.fullmatch(text):
            raise InvalidArgumentError(f"equation {text!r} is not of the form 'ab->b' or '...ab,bc->...ac'")
        inputs, output = text.replace("...", ELLIPSIS).split("->")
        if unknown := set(output) - set(inputs) - {ELLIPSIS}:
            raise InvalidArgumentError(f"equation {text!r} has {min(unknown)!r} in its output, but in no input")
        return cls(tuple(inputs.split(",")), output)

    def output_dims(self, inputs: Sequence[Spec]) -> Dims:
        """Check the shapes of the inputs, and return the output's."""
        shapes.merge_size("the numbers of inputs and of their subscripts", len(inputs), len(self.inputs))
        sizes = sizes_by_label(self.inputs, inputs)
        if sizes[ELLIPSIS] and ELLIPSIS not in self.output:
            raise InvalidArgumentError("the inputs have axes under '...', so the output needs '...' too")
        return tuple(size for label in self.output for size in sizes[label])

    def evaluate(self, *inputs: Array) -> Array:
        """Compute the output in NumPy, whose own einsum cannot write a diagonal."""
        distinct = "".join(dict.fromkeys(self.output))
        values = np.asarray(np.einsum(str(self._replace(output=distinct)), *map(precise, inputs)))
        if distinct == self.output:
            return values
        dims = self.output_dims([Spec(array.dtype, array.shape) for array in inputs])
        result = np.zeros(Spec(values.dtype, dims).concrete_shape, values.dtype)
        np.einsum(str(Equation((self.output,), distinct)), result)[...] = values
        return result

    def __str__(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}".replace(ELLIPSIS, "...")


def labels_of(subscripts: str) -> str:
    """Return each label once, in order, without the ellipsis."""
    return "".join(dict.fromkeys(subscripts.replace(ELLIPSIS, "")))


def axes_by_label(subscripts: str, rank: int) -> dict[str, list[int]]:
    """Return the axes that each label names, and those that the ellipsis stands for.

    >>> axes_by_label("i.ji", 5)
    {'.': [1, 2], 'i': [0, 4], 'j': [3]}
    """
    spare = rank - len(subscripts.replace(ELLIPSIS, ""))
    if spare < 0 or (spare and ELLIPSIS not in subscripts):
        raise InvalidArgumentError(f"the subscripts {subscripts.replace(ELLIPSIS, '...')!r} do not fit rank {rank}")
    axes: dict[str, list[int]] = {ELLIPSIS: []}
    for axis, label in enumerate(subscripts.replace(ELLIPSIS, ELLIPSIS * spare)):
        axes.setdefault(label, []).append(axis)
    return axes


def sizes_by_label(subscripts: Sequence[str], operands: Sequence[Spec]) -> dict[str, Dims]:
    """Return the one size of each label, and the shape to which the ellipses broadcast."""
    sizes: dict[str, Dims] = {ELLIPSIS: ()}
    for labels, operand in zip(subscripts, operands, strict=True):
        dims = (None,) * len(labels) if operand.shape is None and ELLIPSIS not in labels else operand.dims
        for label, axes in axes_by_label(labels, len(dims)).items():
            found = tuple(dims[axis] for axis in axes)
            if label == ELLIPSIS:
                sizes[label] = shapes.broadcast("the axes under '...'", sizes[label], found)
            else:
                sizes[label] = (shapes.merge_size(f"the sizes of {label!r}", *sizes.get(label, ()), *found),)
    return sizes


def _einsum(operands: Sequence[Operand], inputs: Sequence[str], output: str) -> Tensor:
    return Einsum(operands, equation=str(Equation(tuple(inputs), output))).output


class Einsum(Operation):
    """Einstein summation: a tensor contraction of one or two `inputs` (`np.einsum`, `tf.einsum`).

    `equation` labels each axis with a letter, as in `"bij,bjk->bik"` for a batch of matrix products. It needs its `->`,
    and has no spaces. The inputs are multiplied, and summed over the labels that the output lacks.

    A label that repeats in an input reads a diagonal, and one that repeats in the output writes a diagonal. `...`
    stands for any further axes. Only those broadcast: axes with one label must have one size.
    """

    inputs: Inputs = port(TypeVariable("T", dtypes.NUMBERS - {"int8"}), count="N")
    _: KW_ONLY
    equation: str
    output = output("T")

    def infer(self, inputs: tuple[Spec, ...]) -> Dims:
        return Equation.parse(self.equation).output_dims(inputs)

    def reference(self, inputs: tuple[Array, ...]) -> Array:
        return Equation.parse(self.equation).evaluate(*inputs)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"inputs": [self._gradient_of(position, grad) for position in range(len(self.inputs))]}

    def _gradient_of(self, position: int, grad: Tensor) -> Operand:
        equation, operands = Equation.parse(self.equation), [grad, *self.inputs]
        subscripts = [equation.output, *equation.inputs]
        x, own = operands.pop(position + 1), subscripts.pop(position + 1)
        stretched = ELLIPSIS in "".join(subscripts[1:])
        if stretched and ELLIPSIS not in own and (shape := operands[1].shape) is not None:
            # With labels of their own, the other input's extra axes are summed within the product.
            unused = "".join(letter for letter in ascii_letters if letter not in self.equation)
            if (count := len(shape) - len(subscripts[1]) + 1) <= len(unused):
                subscripts, stretched = [each.replace(ELLIPSIS, unused[:count]) for each in subscripts], False

        shared = "".join(label for label in labels_of(own) if label in "".join(subscripts))
        plain = ELLIPSIS * (ELLIPSIS in own) + shared
        result: Operand = _einsum(operands, subscripts, ELLIPSIS + shared if stretched else plain)
        if stretched:
            result = sum_to_shape_of(x if plain == own else _einsum([x], [own], plain), result.as_tensor())
        if shared != labels_of(own):  # The gradient is the same all along an axis that was simply summed.
            return _einsum([result, ops.OnesLike(x)], [plain, own], own)
        return result if plain == own else _einsum([result], [plain], own)
