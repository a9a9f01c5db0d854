"""The functions that exist only inside kernels. They are declared here, and each device's compiler implements them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Interpreter: TypeAlias = Callable[["KernelFunction", tuple[Any, ...]], Any]

_interpreter: ContextVar[_Interpreter | None] = ContextVar("interpreter", default=None)


class KernelFunction:
    """A function that only compiled code can call, or Python while a compiler traces it."""

    def __init__(self, py_func: Callable[..., Any]) -> None:
        self.py_func, self.__name__, self.__doc__ = py_func, py_func.__name__, py_func.__doc__

    def __call__(self, *arguments: Any) -> Any:
        if (interpret := _interpreter.get()) is None:
            raise NotImplementedError(f"{self.__name__} exists only inside kernels")
        return interpret(self, arguments)


class InlineHelper(KernelFunction):
    """A function whose Python body, `py_func`, every device can compile."""


def inline(function: _Function) -> _Function:
    """Declare a helper that is compiled into each of its callers."""
    return cast(_Function, InlineHelper(function))


def intrinsic(declaration: _Function) -> _Function:
    """Declare an operation that has no Python body, since each device implements it in its own way."""
    return cast(_Function, KernelFunction(declaration))


@contextmanager
def interpreted_by(interpret: _Interpreter) -> Iterator[None]:
    """Hand Python's calls of kernel functions to `interpret`, so that a compiler can trace them."""
    token = _interpreter.set(interpret)
    try:
        yield
    finally:
        _interpreter.reset(token)
