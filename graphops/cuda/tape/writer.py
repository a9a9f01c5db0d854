"""The writer through which the GPU's binders add launches to a trace."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.passes.precision import FLOAT32, Precision
from graphops.passes.size_arithmetic import is_bookkeeping
from graphops.steps.buffers import Block, Buffer, View, layout_table
from graphops.steps.ir import Fault, Launch
from graphops.steps.writer import Writer
from ops_registry.core.dtypes import DType
from ops_registry.core.sizes import minimum


def word_dtype(itemsize: int) -> str:
    """Return the dtype in which elements of any kind are moved."""
    return f"uint{8 * min(itemsize, 8)}"


def walk(shape: Sequence[int], *strides: Sequence[int]) -> list[int]:
    """Return the table by which `layouts.offsets` walks up to three operands."""
    return layout_table(shape, *strides, *[(0,) * len(shape)] * (3 - len(strides)))


def _numbered(arguments: Sequence[Any]) -> dict[str, Any]:
    return {f"argument{position}": value for position, value in enumerate(arguments)}


class Action(NamedTuple):
    """The kernel of a GPU's step: a function that takes its arguments in order. No graph holds one that `waits`.

    One that multiplies float32 less exactly says in which `precision`.
    """

    name: str
    call: Callable[..., None]
    waits: bool = False
    precision: str = ""


class GpuWriter(Writer):
    """Collects the steps of a trace for a GPU."""

    faults_wait, may_fork, may_borrow = True, False, False

    def __init__(self, driver: Driver, precision: Precision) -> None:
        super().__init__()
        self.driver, self._precision = driver, precision

    @property
    def precision(self) -> str:
        """How the present node may multiply float32: in "float32" or in "tf32"."""
        return self._precision.name if self._precision.applies_to(self.origin) else FLOAT32.name

    def add(self, name: str, action: Callable[..., None], *arguments: Any) -> None:
        """Add a step that calls `action`, with an address for each Buffer, View, or list of integers."""
        self._add(Action(name, action), _numbered(arguments))

    def add_product(self, name: str, dtype: DType, action: Callable[..., None], *arguments: Any) -> None:
        """As `add`, for a library that multiplies in the present `precision`."""
        is_rounded = dtype == np.float32 and self.precision != FLOAT32.name
        self._add(Action(name, action, precision=self.precision * is_rounded), _numbered(arguments))

    def call(self, kernel: GpuKernel, units: int, fault: Fault = "", /, **arguments: Any) -> None:
        """Add a launch with a thread for each of `units`. A kernel that checks its data gets a slot as `fault`."""
        if units:
            self.call_blocks(kernel, (units - 1) // self.driver.threads + 1, self.driver.threads, fault, **arguments)

    def call_blocks(self, kernel: GpuKernel, blocks: int, threads: int, fault: Fault = "", /, **arguments: Any) -> None:
        if not blocks:
            return
        names = [parameter.name for parameter in kernel.parameters]
        if fault:
            arguments["fault"] = None
        if arguments.keys() != set(names):
            raise TypeError(f"the kernel takes {names}, not {list(arguments)}")
        grid = {"grid_size": minimum(blocks, self.driver.most_blocks), "block_size": threads}
        self._add(Action(kernel.name, kernel.launch), grid | {name: arguments[name] for name in names}, fault)

    def interrupt(self, action: Callable[..., None], *integers: int) -> None:
        """Add a step that the host takes once the GPU has caught up. Such a tape is not replayed in a graph."""
        self._steps.append(Launch(Action("wait", self.driver.wait, waits=True), 1, 0, {}, self.origin))
        self._steps.append(Launch(Action("host", action), 1, 0, _numbered(integers), self.origin))

    def _add(self, action: Action, arguments: dict[str, Any], fault: Fault = "") -> None:
        if self.listener:
            self.listener.note(arguments.values())
        placed = {name: self._argument(value) for name, value in arguments.items()}
        self._steps.append(Launch(action, 1, 0, placed, self.origin, fault))

    def _copy(self, source: View, target: View) -> None:
        itemsize = source.buffer.dtype.itemsize
        words = -(-itemsize // 8)
        strides = ((*(stride * words for stride in view.strides), 1) for view in (source, target))
        kernel, count = self.driver.load("array.moving.copy", dtype=word_dtype(itemsize)), prod(source.shape) * words
        self.call(
            kernel, count, count=count, source=source, target=target, layout=walk((*source.shape, words), *strides)
        )

    def _result(self, output: Buffer, is_copied: bool) -> Buffer:
        """A result that has a value is not computed on the GPU, but stays on the host."""
        if output.has_value and is_bookkeeping(output):
            return Buffer(output.dtype, output.shape, output.value, block=Block(output.nbytes))
        return super()._result(Buffer(output.dtype, output.shape, block=output.block, offset=output.offset), is_copied)
