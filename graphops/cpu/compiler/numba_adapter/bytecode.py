"""From a Python function to Numba's untyped IR, which then serves every signature of the function."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import bytecode, interpreter, ir, ir_utils, ssa
from numba.core.rewrites.static_getitem import RewriteConstGetitems


@cache
def untyped_ir(function: Callable[..., Any]) -> Any:
    """Return IR in which a name that is assigned twice may have two types. Nothing changes it afterwards."""
    identity = bytecode.FunctionIdentity.from_function(function)
    code = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    constant_indices = RewriteConstGetitems()
    for label, block in code.blocks.items():
        if constant_indices.match(code, block, None, None):
            code.blocks[label] = constant_indices.apply()
    ssa.reconstruct_ssa(code)
    _replace_phis(code.blocks)
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code


def _replace_phis(blocks: dict[int, Any]) -> None:
    """Pass each phi's value in a variable of its own, so that the phis of a block may read one another."""
    for block in blocks.values():
        for statement in list(block.find_insts(ir.Assign)):
            phi = statement.value
            if isinstance(phi, ir.Expr) and phi.op == "phi":
                statement.value = block.scope.redefine(f"$incoming_{statement.target.name}", phi.loc)
                for label, value in zip(phi.incoming_blocks, phi.incoming_values, strict=True):
                    if value is not ir.UNDEFINED:
                        blocks[label].insert_before_terminator(ir.Assign(value, statement.value, phi.loc))
