"""Numba's typing and lowering, set up for kernels alone, as a GPU target sets up its own.

They know numbers, tuples, ranges and `math`. Numba's CPU target would also load NumPy's functions and
compile its runtime, which takes longer than a kernel does. A user's own Numba code sees none of this.
"""

from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from typing import Any, cast

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import base, callconv, compiler, lowering, targetconfig, typing
from numba.core.typing import mathdecl, templates

from graphops.cpu.compiler.numba_adapter.functions import FunctionType, Helper, TypedFunction
from graphops.cpu.dialect.builtins import BUILTINS

_STATIC_INDEXING = "static_getitem"  # Its index is a value, and may be a slice, which has no hash.


class _Typer(typing.BaseContext):
    def __init__(self) -> None:
        super().__init__()
        self._resolved: dict[object, Any] = {}
        self._declared, self._unseen = templates.Registry(), templates.RegistryLoader(templates.builtin_registry)

    def refresh(self) -> None:
        """Install what has been declared since, except overloads, which only Numba's own targets can compile."""
        for kind in ("functions", "attributes"):
            getattr(self._declared, kind).extend(filter(_is_direct, self._unseen.new_registrations(kind)))
        for value, declared in self._unseen.new_registrations("globals"):
            if all(map(_is_direct, getattr(declared, "templates", ()))):
                self._declared.globals.append((value, declared))
        self.install_registry(self._declared)
        self.install_registry(mathdecl.registry)

    def resolve_value_type(self, value: Any) -> Any:
        return super().resolve_value_type(BUILTINS.get(value, value) if callable(value) else value)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        """Remember each answer, since inference asks again until no type changes."""
        if function == _STATIC_INDEXING:
            return super().resolve_function_type(function, arguments, keywords)
        call = (function, *arguments, *dict(keywords).items())
        if self._resolved.get(call) is None:
            self._resolved[call] = super().resolve_function_type(function, arguments, keywords)
        return self._resolved[call]


def _is_direct(template: type) -> bool:
    return not hasattr(template, "_overload_func")


class _Lowerer(base.BaseContext):
    def init(self) -> None:
        self.error_model = callconv.create_error_model("numpy", self)
        self._emitters: dict[object, Callable[..., Any]] = {}

    def load_additional_registries(self) -> None:
        import_module("numba.core.typing.collections")  # named tuples
        for name in ("builtins", "iterators", "numbers", "rangeobj", "slicing", "tupleobj"):
            import_module(f"numba.cpython.{name}")
        self.install_registry(import_module("numba.cpython.mathimpl").registry)

    @cached_property
    def call_conv(self) -> Any:
        return callconv.MinimalCallConv(self)

    @property
    def target_data(self) -> Any:
        return _host_layout()

    def codegen(self) -> None:
        """Machine code is not made here."""

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Callable[..., Any]:
        if isinstance(function, FunctionType):
            emit = function.get_impl_key(signature)
            return lambda builder, arguments, loc=None: emit(self, builder, signature, arguments)
        if function == _STATIC_INDEXING:
            return cast(Callable[..., Any], super().get_function(function, signature, _firstcall=False))
        call = (function, signature)
        if call not in self._emitters:
            self._emitters[call] = super().get_function(function, signature, _firstcall=False)
        return self._emitters[call]

    def compile_internal(self, builder: Any, body: Any, signature: Any, arguments: Any, locals: Any = None) -> Any:
        """Call a part of Numba that is written in Python, as a helper."""
        helper = FunctionType(Helper(body))
        found = helper.get_call_type(self.typing_context, signature.args, {})
        result = self.get_function(helper, found)(builder, arguments)
        return self.cast(builder, result, found.return_type, signature.return_type)


class _CodeLibrary:
    """The IR of one function as text, and the functions that it calls."""

    def __init__(self) -> None:
        self.text = ""
        self.callees: dict[TypedFunction, None] = {}

    def create_ir_module(self, name: str) -> Any:
        module = ir.Module(name)
        module.triple, module.data_layout = llvm.get_process_triple(), str(_host_layout())
        return module

    def add_ir_module(self, module: Any) -> None:
        self.text = str(module)


def lower_kernel(function: Callable[..., Any], parameters: tuple[Any, ...]) -> tuple[str, Any]:
    """Return the symbol of a kernel, and a module that holds it and its helpers, not yet optimised."""
    lowerer = _lowerer()
    lowerer.refresh()
    with targetconfig.ConfigStack().enter(compiler.Flags()):
        kernel = TypedFunction(lowerer.typing_context, function, parameters, inline=True, result=types.int64)
        reached = [kernel]
        for typed in reached:
            reached += [callee for callee in _library(typed).callees if callee not in reached]
    module, *helpers = (llvm.parse_assembly(_library(typed).text) for typed in reached)
    for helper in helpers:
        module.link_in(helper)
    for typed in reached:
        if not typed.descriptor.inline:
            module.get_function(typed.descriptor.mangled_name).add_function_attribute("noinline")
    return kernel.descriptor.mangled_name, module


@cache
def _library(typed: TypedFunction) -> _CodeLibrary:
    library = _CodeLibrary()
    with _lowerer().push_code_library(library):
        lowering.Lower(_lowerer(), library, typed.descriptor, typed.code, metadata={}).lower()
    return library


@cache
def _lowerer() -> _Lowerer:
    return _Lowerer(_Typer(), "cpu")


@cache
def _host_layout() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine().target_data
