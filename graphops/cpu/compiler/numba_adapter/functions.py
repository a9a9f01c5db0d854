"""The functions that CPU kernels call: helpers, which are written in Python, and primitives, which emit LLVM IR.

They stand in for Numba's dispatchers, which would optimise and assemble each helper on its own. Here a
helper is typed when a call of it is, and lowered only if that call is.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import Any, TypeAlias

from numba import types
from numba.core import cgutils, funcdesc, typeinfer
from numba.core.errors import NumbaWarning, TypingError, WarningsFixer
from numba.core.target_extension import CPU
from numba.extending import models, register_model, typeof_impl

from graphops.cpu.compiler.numba_adapter.bytecode import untyped_ir
from graphops.kernels.functions import InlineHelper, KernelFunction

Definition: TypeAlias = tuple[Any, Callable[..., Any]]
"""A signature, and a function `(context, builder, signature, arguments)` that emits a call with it."""

_serial_numbers = count()


class Callee(KernelFunction):
    """The CPU's implementation of a kernel function, with the signatures that it has been typed for."""

    def __init__(self, py_func: Callable[..., Any]) -> None:
        super().__init__(py_func)
        self.emitters: dict[int, Callable[..., Any]] = {}  # by `id`, since equal signatures may differ in their code
        self._signatures: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def numba_type(self) -> "FunctionType":
        return FunctionType(self)

    @cached_property
    def parameters(self) -> inspect.Signature:
        return inspect.signature(self.py_func)

    def define(self, typer: Any, arguments: tuple[Any, ...]) -> Definition | None:
        """Return how to call this with arguments of these types, or None if it takes no such."""
        raise NotImplementedError

    def attempts(self, arguments: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        """Return the ways to type the arguments, best first. LLVM sees constants, so types seldom need to."""
        return [tuple(map(_without_value, arguments)), arguments]

    def signature(self, typer: Any, arguments: tuple[Any, ...]) -> Any:
        failure = None
        for attempt in dict.fromkeys(self.attempts(arguments)):
            if attempt in self._signatures:
                return self._signatures[attempt]
            try:
                definition = self.define(typer, attempt)
            except TypingError as error:
                failure = failure or error
                continue
            if definition:
                signature = self._signatures[attempt] = definition[0].replace(pysig=self.parameters)
                self.emitters[id(signature)] = definition[1]
                return signature
        raise TypingError(f"{self.__name__} does not take {arguments}\n{failure or ''}")


class Primitive(Callee):
    """A function that emits LLVM IR. `py_func` maps the typing context and the arguments' types to a Definition."""

    @cached_property
    def parameters(self) -> inspect.Signature:
        return inspect.Signature(list(inspect.signature(self.py_func).parameters.values())[1:])

    def attempts(self, arguments: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        return super().attempts(arguments)[::-1]

    def define(self, typer: Any, arguments: tuple[Any, ...]) -> Definition | None:
        definition: Definition | None = self.py_func(typer, *arguments)
        return definition


class Helper(Callee):
    """A function written in Python. `py_func` is its body, or if it `chooses`, maps the arguments' types to one."""

    def __init__(self, py_func: Callable[..., Any], *, inline: bool = True, chooses: bool = False) -> None:
        super().__init__(py_func)
        self._inline, self.chooses = inline, chooses

    def define(self, typer: Any, arguments: tuple[Any, ...]) -> Definition | None:
        body = self.py_func(*arguments) if self.chooses else self.py_func
        if body is None:
            return None
        typed = TypedFunction(typer, body, arguments, inline=self._inline)
        return typed.signature, typed.emit_call

    def signature(self, typer: Any, arguments: tuple[Any, ...]) -> Any:
        """Add the types of defaults, and gather those of `*rest` into a tuple."""
        try:
            bound = self.parameters.bind(*arguments)
        except TypeError as error:
            raise TypingError(f"{self.__name__}: {error}") from None
        folded = []
        for name, parameter in self.parameters.parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                folded.append(types.StarArgTuple(tuple(map(_without_value, bound.arguments.get(name, ())))))
            elif name in bound.arguments:
                folded.append(bound.arguments[name])
            else:
                folded.append(typer.resolve_value_type(parameter.default))
        return super().signature(typer, tuple(folded))


class TypedFunction:
    """A Python function for one signature, ready to be lowered."""

    def __init__(
        self, typer: Any, function: Callable[..., Any], arguments: tuple[Any, ...], *, inline: bool, result: Any = None
    ) -> None:
        self.code = code = untyped_ir(function)
        inference = typeinfer.TypeInferer(typer, code, WarningsFixer(NumbaWarning))
        with typer.callstack.register(CPU, inference, code.func_id, arguments):
            for position, (name, argument) in enumerate(zip(code.arg_names, arguments, strict=True)):
                inference.seed_argument(name, position, argument)
            if result is not None:
                inference.seed_return(result)
            inference.build_constraint()
            inference.propagate()
            variables, result, calls = inference.unify()
        self.signature, unique = result(*arguments), [str(next(_serial_numbers))]
        self.descriptor = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            code, variables, result, calls, mangler=None, inline=inline, noalias=False, abi_tags=unique
        )

    def emit_call(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.active_code_library.callees[self] = None
        callee, convention = context.declare_function(builder.module, self.descriptor), context.call_conv
        status, result = convention.call_function(builder, callee, signature.return_type, signature.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result


class FunctionType(types.Callable, types.Dummy):
    """The type of one Callee, so that a formula can be an argument without having a value."""

    def __init__(self, function: Callee) -> None:
        self.dispatcher = function  # Numba's name for the same thing
        super().__init__(f"{function.__name__}#{next(_serial_numbers)}")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            bound = self.dispatcher.parameters.bind(*arguments, **dict(keywords))
            if bound.kwargs:
                raise TypingError(f"{self.dispatcher.__name__}: only the last arguments may be left out")
            arguments = bound.args
        return self.dispatcher.signature(context, tuple(arguments))

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.dispatcher.emitters[id(signature)]


register_model(FunctionType)(models.OpaqueModel)

IMPLEMENTATIONS: dict[object, Callee] = {}
"""The Callee for each device-neutral function of `graphops.kernels`."""


@typeof_impl.register(KernelFunction)  # type: ignore[untyped-decorator]
def _type_of(function: KernelFunction, context: Any) -> FunctionType:
    if isinstance(function, InlineHelper) and function not in IMPLEMENTATIONS:
        IMPLEMENTATIONS[function] = Helper(function.py_func)
    return (function if isinstance(function, Callee) else IMPLEMENTATIONS[function]).numba_type


def _without_value(argument: Any) -> Any:
    if isinstance(argument, types.Tuple) and not isinstance(argument, types.StarArgTuple):
        return types.BaseTuple.from_types([_without_value(element) for element in argument])
    return types.unliteral(argument) if isinstance(argument, types.IntegerLiteral | types.BooleanLiteral) else argument
