"""The internals of Numba that `cpu/compiler/numba_adapter` relies on. A failure names what a new release has changed.

This does not import the adapter, so it still runs when that cannot be imported.
"""

import ast
import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest

import graphops

PACKAGE = Path(graphops.__file__).parent
ADAPTERS = PACKAGE / "cpu/compiler/numba_adapter", PACKAGE / "cuda/compiler/numba_adapter.py"
PUBLIC = ("numba.extending.", "numba.typeof", "numba.types")

# The parameters of each function that the adapter or a primitive calls, and of each method that the adapter overrides
SIGNATURES = {
    "numba.core.base:BaseContext": "typing_context target",
    "numba.core.base:BaseContext.init": "",
    "numba.core.base:BaseContext.load_additional_registries": "",
    "numba.core.base:BaseContext.get_function": "fn sig _firstcall",
    "numba.core.base:BaseContext.compile_internal": "builder impl sig args locals",
    "numba.core.base:BaseContext.install_registry": "registry",
    "numba.core.base:BaseContext.push_code_library": "lib",
    "numba.core.base:BaseContext.declare_function": "module fndesc",
    "numba.core.base:BaseContext.cast": "builder val fromty toty",
    "numba.core.base:BaseContext.get_constant": "ty val",
    "numba.core.base:BaseContext.get_constant_null": "ty",
    "numba.core.base:BaseContext.get_constant_generic": "builder ty val",
    "numba.core.base:BaseContext.get_dummy_value": "",
    "numba.core.base:BaseContext.make_tuple": "builder typ values",
    "numba.core.base:BaseContext.make_array": "typ",
    "numba.core.base:BaseContext.get_abi_sizeof": "ty",
    "numba.core.base:BaseContext.get_data_type": "ty",
    "numba.core.base:BaseContext.refresh": "",
    "numba.core.bytecode:ByteCode": "func_id",
    "numba.core.bytecode:FunctionIdentity.from_function": "pyfunc",
    "numba.core.callconv:create_error_model": "model_name context",
    "numba.core.callconv:MinimalCallConv.call_function": "builder callee resty argtys args",
    "numba.core.callconv:MinimalCallConv.return_status_propagate": "builder status",
    "numba.core.cgutils:alloca_once": "builder ty size name zfill",
    "numba.core.cgutils:alloca_once_value": "builder value name zfill",
    "numba.core.cgutils:unpack_tuple": "builder tup count",
    "numba.core.cgutils:if_unlikely": "builder pred",
    "numba.core.funcdesc:PythonFunctionDescriptor.from_specialized_function": (
        "func_ir typemap restype calltypes mangler inline noalias abi_tags"
    ),
    "numba.core.interpreter:Interpreter": "func_id",
    "numba.core.interpreter:Interpreter.interpret": "bytecode",
    "numba.core.ir:Assign": "value target loc",
    "numba.core.ir:Block.find_insts": "cls",
    "numba.core.ir:Block.insert_before_terminator": "stmt",
    "numba.core.ir:Scope.redefine": "name loc rename",
    "numba.core.ir_utils:build_definitions": "blocks definitions",
    "numba.core.lowering:Lower": "context library fndesc func_ir metadata",
    "numba.core.lowering:Lower.lower": "",
    "numba.core.rewrites.static_getitem:RewriteConstGetitems.match": "func_ir block typemap calltypes",
    "numba.core.rewrites.static_getitem:RewriteConstGetitems.apply": "",
    "numba.core.ssa:reconstruct_ssa": "func_ir",
    "numba.core.typeinfer:TypeInferer": "context func_ir warnings",
    "numba.core.typeinfer:TypeInferer.seed_argument": "name index typ",
    "numba.core.typeinfer:TypeInferer.seed_return": "typ",
    "numba.core.typeinfer:TypeInferer.build_constraint": "",
    "numba.core.typeinfer:TypeInferer.propagate": "raise_errors",
    "numba.core.typeinfer:TypeInferer.unify": "raise_errors",
    "numba.core.typing:BaseContext.refresh": "",
    "numba.core.typing:BaseContext.install_registry": "registry",
    "numba.core.typing:BaseContext.resolve_value_type": "val",
    "numba.core.typing:BaseContext.resolve_function_type": "func args kws",
    "numba.core.typing:BaseContext.unify_types": "typelist",
    "numba.core.typing.context:CallStack.register": "target typeinfer func_id args",
    "numba.core.typing.templates:RegistryLoader": "registry",
    "numba.core.typing.templates:RegistryLoader.new_registrations": "name",
    "numba.core.typing.templates:Signature.replace": "kwargs",
    "numba.core.types:Callable.get_call_type": "context args kws",
    "numba.core.types:Callable.get_call_signatures": "",
    "numba.core.types:Callable.get_impl_key": "sig",
    "numba.np.arrayobj:populate_array": "array data shape strides itemsize meminfo parent",
}


def numba_names(file):
    """Yield the full name of all that a file imports from Numba, and of each attribute that it reads from those."""
    tree, imported = ast.parse(file.read_text()), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    imported = {local: name for local, name in imported.items() if name.partition(".")[0] == "numba"}
    yield from (name for name in imported.values() if name != "numba")
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in imported:
            yield f"{imported[node.value.id]}.{node.attr}"


def test_only_the_adapters_use_more_than_numbas_public_api():
    others = [file for file in PACKAGE.rglob("*.py") if not any(map(file.is_relative_to, ADAPTERS))]
    used = [(str(file), name) for file in others if "numba" in file.read_text() for name in numba_names(file)]
    assert used
    assert [(file, name) for file, name in used if not name.startswith(PUBLIC)] == []


@pytest.mark.parametrize("name", sorted({name for file in ADAPTERS[0].glob("*.py") for name in numba_names(file)}))
def test_numba_still_has(name):
    assert resolve_name(name) is not None


@pytest.mark.parametrize("name", SIGNATURES)
def test_it_still_has_the_parameters(name):
    parameters = [each for each in inspect.signature(resolve_name(name)).parameters if each != "self"]
    assert parameters == SIGNATURES[name].split()


def test_the_implementations_of_pythons_builtins_are_where_they_were():
    for name in ("builtins", "iterators", "mathimpl:registry", "numbers", "rangeobj", "slicing", "tupleobj"):
        assert resolve_name(f"numba.cpython.{name}")
    assert resolve_name("numba.core.typing.collections")


def test_an_overload_is_still_marked_by_its_overload_func():
    from numba.core.registry import cpu_target
    from numba.extending import register_jitable

    function = register_jitable(lambda: 0)
    cpu_target.typing_context.refresh()
    [template] = cpu_target.typing_context.resolve_value_type(function).templates
    assert "register_jitable" in repr(template._overload_func)


def test_a_dispatcher_still_shows_its_options():
    from numba import float32, njit

    dispatcher = njit(fastmath=True, locals={"x": float32})(lambda: 0)
    assert (dispatcher.targetoptions["fastmath"], dispatcher.locals) == (True, {"x": float32})
