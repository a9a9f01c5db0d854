"""Registering a user's kernel, and binding it."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from graphops.cpu.compiler.loader import Kernel
from graphops.cpu.tape.convention import SLICE_COST
from graphops.cpu.tape.writer import TapeWriter
from graphops.kernels.user import BrokenKernel
from graphops.steps.buffers import Buffer
from ops_registry import InvalidArgumentError, Operation
from ops_registry.core import Array, dtypes
from ops_registry.core.registry import as_op_class

if TYPE_CHECKING:
    from graphops.cpu.user.snapshot import FunctionSnapshot

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DTYPES = dtypes.NUMBERS - dtypes.HALVES | dtypes.BOOL  # those of Numba's arrays
_ATTR_KINDS = ("bool", "int", "float", "string", "list(int)")


class ArrayKernel:
    """A function of each input, then each output, then any attrs that it names."""

    def __init__(self, op_class: type[Operation], function: Callable[..., Any], check_bounds: bool = False) -> None:
        self._op_class, self._check_bounds = op_class, check_bounds
        self._snapshot: FunctionSnapshot | None = None
        self.was_bound = False
        self.replace(function)

    def replace(self, function: Callable[..., Any]) -> None:
        op_class, schema = self._op_class, self._op_class.schema
        if op_class.infer is Operation.infer:
            raise InvalidArgumentError(f"{op_class.type} needs `infer`, to size the outputs that a kernel fills")
        ports = [port.name for port in (*schema.inputs, *schema.outputs)]
        attrs = [field.name for field in schema.attrs if field.kind in _ATTR_KINDS]
        if not inspect.isfunction(source := getattr(function, "py_func", function)):
            raise InvalidArgumentError(f"a kernel must be a Python function, jitted or not, but this is {function!r}")
        names = list(inspect.signature(source).parameters)
        if len(names) < len(ports) or not set(names[len(ports) :]) <= set(attrs):
            raise InvalidArgumentError(
                f"a kernel of {op_class.type} takes an array for each of {ports}, then any of {attrs}; not {names}"
            )
        self.function, self._attr_names = function, names[len(ports) :]

    @staticmethod
    def accepts(op: Operation) -> bool:
        return all(dtypes.is_in(tensor.dtype, _DTYPES) for tensor in (*op.input_tensors, *op.output_tensors))

    def attrs_of(self, op: Operation) -> list[Any]:
        return [op.attrs[name] for name in self._attr_names]

    def version(self) -> "FunctionSnapshot":
        """Return the code as it is now: another object after each edit."""
        snapshot = self._snapshot
        if snapshot is None or snapshot.original is not self.function or not snapshot.is_current():
            from graphops.cpu.user.snapshot import FunctionSnapshot

            snapshot = self._snapshot = FunctionSnapshot(self.function, self._check_bounds)
        return snapshot

    def bind(self, op: Operation, tape: TapeWriter, *ports: Buffer | tuple[Buffer, ...]) -> None:
        from graphops.cpu.compiler.numba_adapter.cfuncs import compile_adapter

        snapshot, input_count = self.version(), len(op.schema.inputs)
        arguments = (*ports, *self.attrs_of(op))
        key, self.was_bound = _mapped(arguments, _specialization), True
        if key not in snapshot.adapters:
            try:
                snapshot.adapters[key] = compile_adapter(
                    snapshot.function, _as_arrays(arguments, input_count, _example)
                )
            except BrokenKernel as error:
                raise op.origin.blame(error) from None
        words = {str(position): word for position, word in enumerate(_flattened(arguments))}
        kinds = {Buffer: "pointer", float: "float"}
        parameters = (*((name, kinds.get(type(word), "int")) for name, word in words.items()), ("culprit", "pointer"))

        def explain(view: Callable[[Buffer], Array]) -> str:
            """Native code keeps no exception, so the call is repeated from Python."""
            try:
                snapshot.function(*_as_arrays(arguments, input_count, view))
            except Exception as error:
                message = f"its kernel raised {type(error).__name__}: {error}"
                if snapshot.is_forced_check(error):
                    raise op.origin.blame(BrokenKernel(message)) from None
                return message
            return "its kernel raised an exception"

        tape.call(
            Kernel(snapshot.adapters[key].address, parameters, False, snapshot, {}), 1, _cost(words), explain, **words
        )


KERNELS: dict[type[Operation], ArrayKernel] = {}
GPU_KERNELS: dict[type[Operation], ArrayKernel] = {}


def kernel_for(op_class: type[Operation], device: str = "cpu") -> Callable[[_Function], _Function]:
    """Make a Numba function the kernel of your op, which then runs on the tape.

    It takes a read-only array for each input, an array to fill for each output, and then any attrs
    by name. An exception that it raises becomes an InvalidArgumentError. For the device "cuda" it is
    a `@cuda.jit` kernel, which is launched with at least a thread for each element of the largest output.
    """
    op_class = as_op_class(op_class)
    if device not in ("cpu", "cuda"):
        raise InvalidArgumentError(f"device must be 'cpu' or 'cuda', not {device!r}")
    if op_class.built_in:
        raise InvalidArgumentError(f"{op_class.type} is built in: try another kernel for it with check_op(kernel=...)")

    def register(function: _Function) -> _Function:
        if device == "cuda" and not hasattr(function, "forall"):
            raise InvalidArgumentError(f"a kernel for a GPU must be made by @cuda.jit, but this is {function!r}")
        kernels = KERNELS if device == "cpu" else GPU_KERNELS
        kernels.setdefault(op_class, ArrayKernel(op_class, function)).replace(function)
        return function

    return register


def _mapped(item: Any, convert: Callable[[Any], Any]) -> Any:
    return tuple(_mapped(part, convert) for part in item) if isinstance(item, tuple) else convert(item)


def _flattened(item: Any) -> Iterator[Any]:
    if isinstance(item, tuple):
        for part in item:
            yield from _flattened(part)
    elif isinstance(item, Buffer):
        yield from (item, *item.shape)
    elif not isinstance(item, str):
        yield item


def _specialization(item: Any) -> object:
    """Return all about an argument that the compiled code depends on."""
    if isinstance(item, Buffer):
        return item.dtype, item.rank
    return item if isinstance(item, str) else type(item)


def _cost(words: dict[str, Any]) -> int:
    """Nothing tells how long a user's kernel takes, so assume a pass over its arrays."""
    return min(SLICE_COST, sum(word.count for word in words.values() if isinstance(word, Buffer)))


def _example(buffer: Buffer) -> Array:
    return np.empty((2,) * min(buffer.rank, 2) + (1,) * (buffer.rank - 2), buffer.dtype)


def _as_arrays(arguments: tuple[Any, ...], input_count: int, view: Callable[[Buffer], Array]) -> tuple[Any, ...]:
    def convert(writeable: bool, item: Any) -> Any:
        if isinstance(item, Buffer):
            item = view(item)
            item.flags.writeable = writeable
        return item

    return tuple(_mapped(item, partial(convert, position >= input_count)) for position, item in enumerate(arguments))
