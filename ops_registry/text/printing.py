"""Ops that format and print tensors. They write only to standard output and standard error, never to a file."""

import sys
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    Inputs,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeList,
    TypeVariable,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.limits.interruptible import ELEMENTS, interruptible
from ops_registry.core.limits.memory import require_memory
from ops_registry.text.strings import as_bytes

__all__ = ["Print", "PrintV2", "StringFormat"]


_ESCAPES = {ord(plain): rf"\{code}" for plain, code in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}
_ESCAPES = {code: rf"\{code:03o}" for code in (*range(32), 127)} | _ESCAPES


def _word(item: Any) -> str:
    """Return an element with six digits if those tell it from its neighbours, and otherwise with enough."""
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape").translate(_ESCAPES)
    if dtypes.is_in(item.dtype, dtypes.FLOATS):
        if np.isnan(item):
            return "-nan" if np.signbit(item) else "nan"
        kind, few, enough = (float, 15, 17) if item.dtype == np.float64 else (np.float32, 6, 9)
        short = f"{float(item):.{few}g}"
        return short if kind(short) == float(item) else f"{float(item):.{enough}g}"
    return str(int(item) if item.dtype.kind == "b" else item)


def _by_edges(array: Any, edge: int) -> str:
    """Return nested lists of the first and the last `edge` entries along each axis, or of all if it is negative."""

    def show(part: Any, depth: int) -> str:
        check_deadline()
        if not isinstance(part, np.ndarray):
            return f'"{_word(part)}"' if isinstance(part, bytes) else _word(part)
        gap = "\n" * (part.ndim - 1) + " " * (depth if part.ndim > 1 else 1)
        is_cut = 0 <= 2 * edge < len(part)
        head, tail = (part[:edge], part[len(part) - edge :]) if is_cut else (part, part[:0])
        entries = [*(show(x, depth + 1) for x in head), *["..."] * is_cut, *(show(x, depth + 1) for x in tail)]
        return f"[{gap.join(entries)}]"

    return show(array[()], 1) if array.size else "[]"


def _by_start(array: Array, most: int) -> str:
    """Return the first `most` elements in a row, or all of them if it is negative."""
    shown = array.ravel()[: most if most >= 0 else None]
    return f"[{' '.join(map(_word, interruptible(shown, ELEMENTS)))}{'...' * (shown.size < array.size)}]"


def _write(text: bytes, stream: str) -> None:
    print(text.decode(errors="replace"), end="", file=sys.stdout if stream == "stdout" else sys.stderr, flush=True)


class StringFormat(Operation):
    """String formatting: `template`, with each `placeholder` replaced by one of `inputs` (`tf.strings.format`).

    The output is a scalar. A long axis shows only `summarize` entries at each end, or all if that is negative.
    """

    inputs: Inputs = port(TypeList("T"))
    _: KW_ONLY
    template: str = "%s"
    placeholder: str = "%s"
    summarize: int = 3
    output = output(dtypes.string)

    def infer(self, inputs: tuple[Spec, ...]) -> Dims:
        if not self.placeholder or self.template.count(self.placeholder) != len(inputs):
            raise InvalidArgumentError(f"template must hold {self.placeholder!r} once for each of {len(inputs)} inputs")
        return ()

    def reference(self, inputs: tuple[Array, ...]) -> str:
        first, *rest = self.template.split(self.placeholder)
        texts = (array.item() for array in inputs if array.dtype == dtypes.string and array.size == 1)
        require_memory(4 * sum(map(len, texts)), "the formatted text")  # An escaped byte takes up to four.
        return first + "".join(
            _by_edges(array, self.summarize) + text for array, text in zip(inputs, rest, strict=True)
        )


class PrintV2(Operation):
    """Printing of a scalar string, followed by `end` (`tf.print`).

    It goes to standard output if `output_stream` is `"stdout"`, and otherwise to standard error, never to a file.
    """

    input: Input = port(dtypes.string, rank=0)
    _: KW_ONLY
    output_stream: str = "stderr"
    end: str = "\n"

    stateful = True

    def infer(self, input: Spec) -> list[Spec]:
        return []

    def reference(self, input: Array) -> list[Array]:
        _write(input.item() + as_bytes(self.end), self.output_stream)
        return []


class Print(Operation):
    """Identity that prints `message` and the tensors `data` to standard error (`tf.compat.v1.Print`).

    It shows the first `summarize` elements of each. Unless `first_n` is negative, it prints only that many times for
    each choice of feeds and fetches.
    """

    input: Input = port(TypeVariable("T"))
    data: Inputs = port(TypeList("U"))
    _: KW_ONLY
    message: str = ""
    first_n: int = -1
    summarize: int = 3
    output = output("T")

    stateful = True
    runs_in_numpy = "it computes nothing, and formats a message"

    @cached_property
    def _turns(self) -> Iterator[int]:
        return count()

    def infer(self, input: Spec, data: tuple[Spec, ...]) -> shapes.Shape:
        return input.shape

    def reference(self, input: Array, data: tuple[Array, ...]) -> Array:
        if self.first_n < 0 or next(self._turns) < self.first_n:
            line = self.message + "".join(_by_start(array, self.summarize) for array in data) + "\n"
            _write(as_bytes(line), "stderr")
        return input

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": grad}
