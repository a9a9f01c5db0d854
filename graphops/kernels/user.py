"""The registry of the kernels that users write for their own ops. Each device binds them in its own way."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ops_registry import InvalidArgumentError, Operation
from ops_registry.core import dtypes
from ops_registry.core.registry import as_op_class

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DTYPES = dtypes.NUMBERS - dtypes.HALVES | dtypes.BOOL  # those of Numba's arrays
_ATTR_KINDS = ("bool", "int", "float", "string", "list(int)")


class BrokenKernel(InvalidArgumentError):
    """A fault in a user's kernel, not in its inputs: it does not compile, or a forced bounds check stopped it."""


class ArrayKernel:
    """A user's kernel: a function of each input array, then each output array, then any attrs that it names.

    With `check_bounds`, the CPU compiles it to check every index. `was_bound` is set once it is on one of its tapes.
    """

    def __init__(self, op_class: type[Operation], function: Callable[..., Any], check_bounds: bool = False) -> None:
        self._op_class, self.check_bounds = op_class, check_bounds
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


def find_user_kernel(kernels: Mapping[type[Operation], ArrayKernel], op: Operation) -> ArrayKernel | None:
    """Return the one of `kernels` that runs `op`, if there is one and it takes the op's dtypes."""
    kernel = kernels.get(type(op))
    return kernel if kernel and kernel.accepts(op) else None
