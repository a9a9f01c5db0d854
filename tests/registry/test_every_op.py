"""What must hold for each built-in op."""

import pytest

from graphops import Operation, ops
from graphops.cpu.binders.table import BINDERS, LOWERINGS
from graphops.testing import check_op, samples_of
from graphops.testing.checks import has_gradient
from ops_registry.control_flow import Branching, Call, Loop
from ops_registry.core import dtypes
from ops_registry.random import Random
from ops_registry.shaping import ShapeArithmetic, ShapeQuery
from ops_registry.variables import VariableOp, VariableRead, VariableWrite

pytestmark = pytest.mark.graphops_ops(*(name for name in sorted(vars(ops)) if not name.startswith("_")))

# Planning and binding turn these into values, inputs or other ops.
RESOLVED_BEFORE_THE_TAPE = (
    *(ops.Const, ops.Placeholder, VariableOp, VariableRead, Call, Branching, Loop),
    *(VariableWrite, Random, ShapeQuery, ShapeArithmetic),
)


def may_be_float(op_class, port):
    if port.fixed_dtype is not None:
        return dtypes.is_in(port.fixed_dtype, dtypes.FLOATS)
    field = op_class.schema.type_variables.get(port.type_attr) or getattr(op_class, port.type_attr)
    return bool((field.allowed or dtypes.VALUES) & dtypes.FLOATS)


def differentiable(op_class):
    schema = op_class.schema
    return all(any(may_be_float(op_class, port) for port in ports) for ports in (schema.inputs, schema.outputs))


def test_it_is_complete(graphops_op):
    assert graphops_op.__doc__
    assert graphops_op.reference is not Operation.reference
    assert graphops_op.infer is not Operation.infer
    assert samples_of(graphops_op)
    node = graphops_op.__new__(graphops_op)
    compiled = BINDERS.find(node) or LOWERINGS.find(node) or graphops_op.expand is not Operation.expand
    ports = (*graphops_op.schema.inputs, *graphops_op.schema.outputs)
    on_objects = any(port.fixed_dtype is not None and port.fixed_dtype.hasobject for port in ports)
    assert compiled or on_objects or graphops_op.runs_in_numpy or issubclass(graphops_op, RESOLVED_BEFORE_THE_TAPE)
    assert not differentiable(graphops_op) or has_gradient(graphops_op) or graphops_op.no_gradient


def test_it_passes_check_op(graphops_op, graphops_device, graphops_seed):
    report = check_op(graphops_op, device=graphops_device, seed=graphops_seed)
    if differentiable(graphops_op) and has_gradient(graphops_op) and graphops_op is not ops.StopGradient:
        assert report.gradient_elements
