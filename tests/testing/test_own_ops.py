"""Ops that users write."""

import sys
from dataclasses import KW_ONLY
from types import ModuleType

import numba
import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, placeholder
from graphops.extend import Input, Inputs, IntsAttr, Operation, TypeVariable, attr, kernel_for, output, port
from ops_registry.core.registry import OP_TYPES

VENDOR_GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "kept" op: "KeepAbove" input: "x" attr { key: "limit" value { i: 2 } } }
node { name: "y" op: "Neg" input: "kept" attr { key: "T" value { type: DT_INT32 } } }
"""
KEEP_ABOVE = """
from graphops.extend import Input, Operation, TypeVariable, output, port

class KeepAbove(Operation):
    x: Input = port(TypeVariable("T"))
    limit: int = 0
    y = output("T")

    def reference(self, x):
        return x[x > self.limit]
"""


@pytest.fixture
def same_shape():
    class SameShape(Operation, registered=False):
        x: Input = port(TypeVariable("T"))
        y = output("T")

        def infer(self, x):
            return x.shape

    return SameShape


def test_a_numpy_function_fills_a_gap_in_a_graph_that_is_already_loaded(tmp_path):
    (tmp_path / "model.pbtxt").write_text(VENDOR_GRAPH)
    session = graphops.load(tmp_path / "model.pbtxt").session
    with pytest.raises(graphops.UnimplementedError, match="KeepAbove"):
        session.run("y", {"x": [1, 5, 3]})
    exec(KEEP_ABOVE, {"__name__": "notebook"})
    try:
        assert session.run("y", {"x": [1, 5, 3]}).tolist() == [-5, -3]
    finally:
        del OP_TYPES["KeepAbove"]


def test_a_package_registers_ops_through_its_entry_point(python, tmp_path):
    (tmp_path / "model.pbtxt").write_text(VENDOR_GRAPH)
    (tmp_path / "vendor_ops.py").write_text(KEEP_ABOVE)
    (metadata := tmp_path / "vendor_ops-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: vendor-ops\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[graphops.ops]\nvendor = vendor_ops\n")
    program = f"""
        import os, sys, graphops
        os.chdir({str(tmp_path)!r}); sys.path.append(os.getcwd())
        print(graphops.load("model.pbtxt").session.run("y", dict(x=[1, 5])))
    """
    assert python(program) == "[-5]"


def test_a_reference_cannot_write_a_feed_or_break_its_shape_rule(session, same_shape):
    x, given = placeholder("float32"), np.ones(2, np.float32)
    same_shape.reference = lambda self, x: np.negative(x, out=x)
    with pytest.raises(ValueError, match="read-only"):
        session.run(same_shape(x), {x: given})
    same_shape.reference = lambda self, x: x[1:]
    with pytest.raises(InvalidArgumentError, match=r"infer promised float32\[2\]"):
        session.run(same_shape(x), {x: given})


def test_a_kernel_takes_lists_attrs_and_any_rank_on_one_tape(session):
    class Blend(Operation, registered=False):
        terms: Inputs = port(TypeVariable("T"), count="N")
        _: KW_ONLY
        weights: IntsAttr = attr()
        negate: bool = False
        offset: float = 0.0
        total = output("T")
        positive = output(bool)

        def infer(self, terms):
            return terms[0].shape, ()

    @kernel_for(Blend)
    def blend(terms, total, positive, offset, weights, negate):
        total[...] = offset + (terms[0] * weights[0] + terms[1] * weights[1]) * (-1 if negate else 1)
        positive[()] = (total > 0).all()

    x = placeholder("float64")
    op = Blend([x, x + 1], weights=[2, 3], negate=True, offset=0.5)
    run = session.make_callable([-op.total, op.positive], [x])
    for given in (np.arange(3.0), -np.ones((2, 3))):
        total, positive = run(given)
        np.testing.assert_array_equal(total, 5 * given + 2.5)
        assert positive == (given.ndim == 2)


def test_an_exception_in_a_kernel_names_the_node(session, same_shape):
    @kernel_for(same_shape)
    def kernel(x, y):
        if x[0] < 0:
            raise ValueError("x must not be negative")
        y[:] = x

    x = placeholder("float32", [1])
    run = session.make_callable(same_shape(-x, name="mine"), [x])
    with pytest.raises(InvalidArgumentError, match="node 'mine': its kernel raised ValueError: x must not be negative"):
        run([1])
    assert run([-1]) == 1


def test_a_kernel_that_does_not_fit_its_op_is_refused(same_shape):
    with pytest.raises(InvalidArgumentError, match=r"takes an array for each of \['x', 'y'\]"):
        kernel_for(same_shape)(lambda x: x)


def test_edits_in_a_notebook_never_leave_stale_code(session, same_shape, monkeypatch):
    library = ModuleType("library")
    monkeypatch.setitem(sys.modules, "library", library)
    library.shift = numba.njit(lambda x: x + 10)
    notebook = {"numba": numba, "library": library, "kernel_for": kernel_for, "Op": same_shape, "SCALE": 2}
    exec(
        "@numba.njit\ndef inner(x): return x * SCALE\n@numba.njit\ndef outer(x): return library.shift(inner(x))",
        notebook,
    )
    exec("@kernel_for(Op)\n@numba.njit\ndef kernel(x, y): y[0] = outer(x[0])", notebook)
    run = session.make_callable(same_shape([1]))
    assert (run(), notebook["outer"](1)) == (12, 12)

    notebook["SCALE"] = 3
    assert run() == 13
    exec("@numba.njit\ndef inner(x): return -x", notebook)
    assert run() == 9
    library.shift = numba.njit(lambda x: x + 100)
    assert run() == 99
    exec("@kernel_for(Op)\ndef kernel(x, y): y[0] = 2 * outer(x[0])", notebook)
    assert run() == 198


@pytest.mark.parametrize("decorator", ["numba.extending.register_jitable", "numba.vectorize"])
def test_other_kinds_of_helper_do_not_go_stale(session, same_shape, decorator):
    notebook = {"numba": numba, "SCALE": 2}
    exec(f"@{decorator}\ndef helper(x): return x * SCALE\ndef kernel(x, y): y[0] = helper(x[0])", notebook)
    kernel_for(same_shape)(notebook["kernel"])
    run = session.make_callable(same_shape([1]))
    assert run() == 2
    notebook["SCALE"] = 3
    assert run() == 3


def test_a_kernel_is_compiled_for_each_value_of_a_string_attr(session, same_shape):
    class Signed(same_shape, registered=False):
        sign: str = "+"

    @kernel_for(Signed)
    def kernel(x, y, sign):
        y[0] = -x[0] if sign == "-" else x[0]

    assert session.run([Signed([4]), Signed([4], sign="-")]) == [4, -4]


def test_an_op_that_no_file_can_name_is_not_written(graph, same_shape, tmp_path):
    same_shape([1])
    with pytest.raises(graphops.UnimplementedError, match="not a registered op"):
        graphops.write_graph(graph, tmp_path / "model.pb")
