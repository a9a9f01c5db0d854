"""Code generation for kernels whose structure depends on their options, such as those of fused elementwise ops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir
from numba.core import cgutils

from graphops.cpu.dialect.pointers import is_set

_Function = TypeVar("_Function", bound=Callable[..., Any])
_WORD = ir.IntType(64)


def generated(maker: _Function) -> _Function:
    """Mark a function `(target, **options)` that returns a kernel, whose annotations may be Numba's types."""
    vars(maker)["generated"] = True
    return maker


class Value(NamedTuple):
    """An LLVM value, and its Numba type."""

    type: Any
    llvm: Any


class Emitter:
    """Appends LLVM IR to the body of a primitive.

    Each helper that it calls is typed only once in a process, so this is faster than compiling Python source.
    """

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder

    def call(self, function: Any, *arguments: Any) -> Value:
        """Call a helper, a primitive or an operator. An argument is a Value, a number, or a helper."""
        context, values = self._context, list(map(self._as_value, arguments))
        callee = context.typing_context.resolve_value_type(function)
        signature = context.typing_context.resolve_function_type(callee, tuple(value.type for value in values), {})
        passed = [
            context.cast(self._builder, value.llvm, value.type, wanted)
            for value, wanted in zip(values, signature.args, strict=True)
        ]
        return Value(signature.return_type, context.get_function(callee, signature)(self._builder, passed))

    def _as_value(self, argument: Any) -> Value:
        if isinstance(argument, Value):
            return argument
        kind = self._context.typing_context.resolve_value_type(argument)
        known = self._context.get_dummy_value() if callable(argument) else self._context.get_constant(kind, argument)
        return Value(kind, known)

    def null(self, pointer_type: Any) -> Value:
        return Value(pointer_type, self._context.get_constant_null(pointer_type))

    def unpacked(self, values: Value) -> list[Value]:
        return [Value(kind, self._builder.extract_value(values.llvm, n)) for n, kind in enumerate(values.type)]

    def stack_array(self, like: Value, count: int) -> Value:
        """Return a pointer of the type of `like`, to unwritten elements on the stack."""
        return Value(like.type, cgutils.alloca_once(self._builder, like.type.vector.llvm.element, count))

    def variable(self, initial: Value | int) -> Value:
        """Return a place to `get` and `set`, which carries a value around a loop."""
        value = self._as_value(initial)
        return Value(value.type, cgutils.alloca_once_value(self._builder, value.llvm))

    def get(self, variable: Value) -> Value:
        return Value(variable.type, self._builder.load(variable.llvm))

    def set(self, variable: Value, value: Value) -> None:
        self._builder.store(value.llvm, variable.llvm)

    @contextmanager
    def loop(self, counter: Value, end: Value, least: int, step: int, cancel: Value | None = None) -> Iterator[Value]:
        """Repeat a block, adding `step` to the variable `counter`, while that is at least `least` short of `end`.

        It ends early once the flag `cancel` is set.
        """
        builder = self._builder
        test, body, done = (builder.append_basic_block() for _ in range(3))
        last = builder.sub(end.llvm, _WORD(least))
        builder.branch(test)
        builder.position_at_end(test)
        index = self.get(counter)
        goes_on = builder.icmp_signed("<=", index.llvm, last)
        if cancel:
            goes_on = builder.and_(goes_on, builder.not_(self.call(is_set, cancel).llvm))
        builder.cbranch(goes_on, body, done)
        builder.position_at_end(body)
        yield index
        builder.store(builder.add(self.get(counter).llvm, _WORD(step)), counter.llvm)
        builder.branch(test)
        builder.position_at_end(done)
