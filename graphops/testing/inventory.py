"""What each built-in op runs on, and whether it can be differentiated. An answer of None is a gap in the op."""

from collections.abc import Iterable, Iterator
from typing import Any

from graphops.autodiff.backward import input_gradients
from graphops.cpu.ops.dispatch import BINDERS, LOWERINGS, STRING_BINDERS
from graphops.cpu.ops.signal.spectra import transform_in_numpy
from graphops.testing import trial
from graphops.testing.input_modes import static_shapes
from graphops.testing.sampling import samples_of
from ops_registry import Operation, ops
from ops_registry.array.shaping import ShapeArithmetic, ShapeQuery
from ops_registry.control.functional import Branching, Call, Loop
from ops_registry.control.macros import Macro
from ops_registry.core import dtypes
from ops_registry.core.registry import built_in_ops
from ops_registry.random.distributions import RandomOp
from ops_registry.state.tables import TableOp
from ops_registry.state.variables import VariableOp, VariableRead, VariableWrite

# Planning and binding turn these into values, inputs or other ops.
_RESOLVED_BEFORE_THE_TAPE = (
    *(ops.Const, ops.Placeholder, VariableOp, VariableRead, VariableWrite),
    *(Call, Branching, Loop, Macro, ShapeQuery, ShapeArithmetic),
)
_KERNEL_LENGTHS = "float32 and a constant power of two from 32 to 4,096"
_KERNEL_ONLY_FOR: dict[type[Operation], str] = {
    ops.AsString: "integers with no width",
    ops.AudioSpectrogram: "windows of 17 to 4,096 samples",
    ops.IRFFT: _KERNEL_LENGTHS,
    ops.LookupTableFind: "a table of scalars that the run does not change",
    ops.LookupTableFindV2: "a table of scalars that the run does not change",
    ops.RaggedCross: "hashes",
    ops.RFFT: _KERNEL_LENGTHS,
    ops.SparseCross: "hashes",
    ops.StaticRegexReplace: "a set of ASCII bytes",
    ops.StringLower: "ASCII",
    ops.StringUpper: "ASCII",
    ops.TopKV2: "`k` up to 256",
}


def runs_on(op_class: type[Operation]) -> str | None:
    """Say what computes an op's outputs.

    >>> runs_on(ops.Tanh), runs_on(ops.BiasAdd), runs_on(ops.Shape), runs_on(ops.StringToNumber)
    ('kernel', 'expansion', 'the plan', 'Python')
    """
    node, ports = op_class.__new__(op_class), (*op_class.schema.inputs, *op_class.schema.outputs)
    if issubclass(op_class, RandomOp):
        return runs_on(op_class.draw)
    if op_class in _KERNEL_ONLY_FOR:
        return f"kernel only for {_KERNEL_ONLY_FOR[op_class]}"
    if issubclass(op_class, TableOp):
        return "Python"
    if issubclass(op_class, _RESOLVED_BEFORE_THE_TAPE):
        return "the plan"
    if BINDERS.find(node) or STRING_BINDERS.find(node) or LOWERINGS.find(node) not in (None, transform_in_numpy):
        return "kernel"
    if op_class.expand is not Operation.expand:
        return "expansion"
    if any(port.fixed_dtype is not None and port.fixed_dtype.hasobject for port in ports):
        return "Python"
    return f"NumPy: {op_class.runs_in_numpy}" if op_class.runs_in_numpy else None


def gpu_ops() -> list[type[Operation]]:
    """Return the built-in ops that have a GPU kernel for some dtypes, or are lowered to ops that do."""
    from graphops.cuda.ops import dispatch

    def runs_there(op_class: type[Operation]) -> bool:
        """A binder for a family of ops, such as the elementwise ones, may take no node of some of them."""
        if issubclass(op_class, RandomOp):
            return bool(dispatch.BINDERS.find(op_class.draw.__new__(op_class.draw)))
        node = op_class.__new__(op_class)
        if dispatch.LOWERINGS.find(node):
            return True
        expands = op_class.expand is not Operation.expand
        return bool(dispatch.BINDERS.find(node)) and (
            expands or any(map(dispatch.has_binder, _numeric_nodes(op_class)))
        )

    return list(filter(runs_there, built_in_ops().values()))


def _numeric_nodes(op_class: type[Operation]) -> Iterator[Operation]:
    """Yield a node for each sample that gives a result and has no strings."""
    for call in (trial.OpArguments(op_class, sample.arguments) for sample in samples_of(op_class) if not sample.error):
        if not any(array.dtype.hasobject for _, array in call.inputs):
            yield trial.Trial(call, static_shapes).op


def gradient_of(op_class: type[Operation]) -> str | None:
    """Say whether gradients pass through an op, or nothing if it does not both take and give floats.

    >>> gradient_of(ops.Tanh), gradient_of(ops.Range), gradient_of(ops.Less)
    ('yes', 'no: its inputs decide its length', '')
    """
    if not all(_may_hold_floats(op_class, ports) for ports in (op_class.schema.inputs, op_class.schema.outputs)):
        return ""
    if op_class.no_gradient:
        return f"no: {op_class.no_gradient}"
    return "yes" if has_gradient(op_class) else None


def has_gradient(op_class: type[Operation]) -> bool:
    """Return whether an op claims a derivative, of its own, through its expansion, or by a rule of autodiff's."""
    has_rule = input_gradients.dispatch(op_class) is not input_gradients.dispatch(Operation)
    defined = op_class.gradient is not Operation.gradient or op_class.expand is not Operation.expand
    return (defined or has_rule) and not op_class.no_gradient


def _may_hold_floats(op_class: type[Operation], ports: Iterable[Any]) -> bool:
    def allowed(port: Any) -> frozenset[str]:
        if port.fixed_dtype is not None:
            return frozenset([dtypes.name_of(port.fixed_dtype)])
        fields: dict[str, Any] = {field.name: field for field in op_class.schema.attrs} | op_class.schema.type_variables
        return frozenset(fields[port.type_attr].allowed or dtypes.VALUES)

    return any(allowed(port) & dtypes.FLOATS for port in ports)
