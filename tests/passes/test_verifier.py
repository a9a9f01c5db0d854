"""The verifier names each kind of broken pass that is planted here, and lets sound ones through."""

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.cpu.device import Cpu
from graphops.internal_ops.control_flow import LoweredLoop
from graphops.passes import pipeline, verifier
from graphops.passes.pruning.prune import prune
from graphops.passes.verifier import BrokenGraphError, run_pass
from ops_registry.core import Spec


@pytest.fixture
def computation(graph):
    x = graphops.placeholder("float32", [2, 3], name="x")
    first, second = (ops.Assert(x[0, 0] > bound, [x], name=name) for bound, name in enumerate(["first", "second"]))
    return prune([x], [ops.Tanh(ops.Exp(x, name="exp") + x, name="tanh").y], [first, second])


def test_the_verifier_is_on_in_the_tests_and_off_for_users(python):
    assert verifier.enabled
    assert python("from graphops.passes import pipeline, verifier; print(verifier.enabled)") == "False"


def make_a_cycle(computation):
    computation.graph.rewire(computation.graph["exp"], computation.outputs)


def read_another_graph(computation):
    with graphops.Graph():
        computation.graph.rewire(computation.graph["exp"], [graphops.constant(np.ones((2, 3), "f4"))])


def read_an_undeclared_input(computation):
    with computation.graph:
        computation.graph.rewire(computation.graph["exp"], [graphops.placeholder("float32", [2, 3])])


def drop_an_input(computation):
    computation.inputs.clear()


def replace_exp_with(computation, value):
    computation.rewrite(lambda op: graphops.constant(value) if op.name == "exp" else None)


def pass_on_another_dtype(computation):
    replace_exp_with(computation, np.ones((2, 3), "f8"))


def pass_on_a_shape_that_is_refused(computation):
    replace_exp_with(computation, np.ones(5, "f4"))


def pass_on_a_shape_that_broadcasts(computation):
    replace_exp_with(computation, np.ones((4, 2, 3), "f4"))


def misstate_a_shape(computation):
    computation.graph["exp:0"].spec = Spec(np.dtype("f4"), (1, 3))


def change_the_dtype_of_an_output(computation):
    computation.rewrite(lambda op: ops.Cast(op.x, DstT="float64") if op.name == "tanh" else None)


def change_the_shape_of_an_output(computation):
    computation.rewrite(lambda op: ops.Reshape(op.x, [6]) if op.name == "tanh" else None)


def drop_an_output(computation):
    computation.outputs.clear()


def drop_an_effect(computation):
    computation.rewrite(lambda op: [] if op.name == "second" else None)


def swap_effects(computation):
    computation.effects.reverse()


FAULTS = {
    make_a_cycle: "is part of a cycle",
    read_another_graph: "Const node .* belongs to another graph",
    read_an_undeclared_input: "is not one of the inputs",
    drop_an_input: "is not one of the inputs",
    pass_on_another_dtype: "AddV2 node .* refuses its inputs: .* is float64",
    pass_on_a_shape_that_is_refused: "AddV2 node .* refuses its inputs",
    pass_on_a_shape_that_broadcasts: r"has an output of float32\[2, 3\], but its shape rule gives float32\[4, 2, 3\]",
    misstate_a_shape: r"Exp node 'exp' has an output of float32\[1, 3\]",
    change_the_dtype_of_an_output: r"output 0 was float32\[2, 3\], and is now float64",
    change_the_shape_of_an_output: r"output 0 was float32\[2, 3\], and is now float32\[6\]",
    drop_an_output: "only 0 of 1 outputs are left",
    drop_an_effect: "the effect of Assert node 'second' is lost",
    swap_effects: "the effect of Assert node 'second' is lost, or out of order",
}


@pytest.mark.parametrize("broken", FAULTS)
def test_a_broken_pass_is_named(computation, broken):
    with pytest.raises(BrokenGraphError, match=f"the pass {broken.__name__} has broken the graph: .*{FAULTS[broken]}"):
        run_pass(broken, computation)


def test_a_sound_pass_gives_its_result(computation):
    def respell(computation, op_class):
        return computation.rewrite(lambda op: op_class(op.x) + 1 if op.name == "exp" else None)

    assert run_pass(respell, computation, ops.Expm1) is True


def test_a_mistake_that_a_pass_only_uncovers_is_left_to_the_run(graph):
    x, y = graphops.placeholder("float32", [3]), graphops.placeholder("float32")
    computation = prune([x, y], [ops.Identity(y, name="alias") + x], [])
    run_pass(lambda c: c.rewrite(lambda op: graphops.constant([1.0, 2.0]) if op.name == "alias" else None), computation)
    assert computation.outputs[0].op.x.shape == (2,)


def doubled_thrice(x):
    return graphops.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2), (0, x))[1]


def test_a_pass_that_breaks_a_subgraph_is_named(graph):
    x = graphops.placeholder("float32", [2])
    pipeline.optimize(computation := prune([x], [doubled_thrice(x)], []), Cpu(), ())
    [loop] = (op for op in computation.operations() if isinstance(op, LoweredLoop))

    def swap_results(computation):
        loop.subgraphs["body"].outputs.reverse()

    with pytest.raises(BrokenGraphError, match=r"swap_results has broken the graph: in the body of .* output 0 was"):
        run_pass(swap_results, computation)


@pytest.mark.parametrize("name", ["simplify", "hoist_projections", "hoist_invariants", "split_in_place_updates"])
def test_planning_verifies_its_passes(session, monkeypatch, name):
    x = graphops.placeholder("float32", [2])
    monkeypatch.setattr(pipeline, name, lambda computation, *_: drop_an_input(computation))
    with pytest.raises(BrokenGraphError, match="is not one of the inputs"):
        session.run(x + 1, {x: [1, 2]})


def test_planning_verifies_the_fusions_of_a_loop_body(session, monkeypatch):
    def break_a_body(computation, nodes):
        if any(isinstance(op, ops.Mul) for op in nodes):
            drop_an_output(computation)

    x = graphops.placeholder("float32", [2])
    monkeypatch.setattr(Cpu, "fusions", [break_a_body])
    with pytest.raises(BrokenGraphError, match="the pass break_a_body"):
        session.run(doubled_thrice(x), {x: [1, 2]})
