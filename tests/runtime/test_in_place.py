"""Updates overwrite their variables, and nobody can tell."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, ops, placeholder, variable
from graphops.runtime.requests import Request


def allocated_by(step):
    step()
    tracemalloc.start()
    try:
        step()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_step_with_momentum_allocates_no_new_variables(session):
    w, velocity = (variable(np.ones(2**18, np.float32)) for _ in range(2))
    faster = velocity * 0.5 + w
    step = session.make_callable([velocity.assign(faster), w.assign_sub(0.25 * faster)])
    assert allocated_by(step) < 2**16
    assert [values[-1] for values in session.run([velocity, w])] == [1.375, 0.28125]


def test_a_scatter_touches_only_its_rows(session):
    table, rows = variable(np.zeros((2**16, 4), np.float32)), placeholder("int32", [None])
    step = session.make_callable(ops.ResourceScatterAdd(table.handle, rows, 1.0), [rows])
    assert allocated_by(lambda: step([3, 3, 5])) < 2**16
    assert session.run(table)[:6, 0].tolist() == [0, 0, 0, 4, 0, 2]


def test_a_bad_index_changes_nothing(session):
    count, table, rows = variable(0), variable([0.0, 0.0]), placeholder("int32", [None])
    step = session.make_callable([count.assign_add(1), ops.ResourceScatterAdd(table.handle, rows, 1.0)], [rows])
    step([0])
    with pytest.raises(InvalidArgumentError, match="ResourceScatterAdd node"):
        step([1, 2])
    assert (session.run(count), session.run(table).tolist()) == (1, [1, 0])


def test_updates_that_read_each_others_old_values(session):
    a, b = variable([1, 2]), variable([10, 20])
    step = session.make_callable([a, a[:1], a.assign(a + b), b.assign(a - b[::-1] + a[0])])
    step()
    before = step()[:2]
    assert [array.tolist() for array in [*before, *session.run([a, b])]] == [[11, 22], [11], [-7, 15], [29, 51]]


def test_clones_results_and_first_values_are_never_overwritten(session):
    w = variable([1.0])
    step = session.make_callable([graphops.cond(True, lambda: w, lambda: -w), w.assign_add([1])])
    step()
    clone, (seen, _) = session.clone(), step()
    step()
    assert (clone.run(w), seen, session.run(w)) == (2, 2, 4)
    session.reset()
    assert session.run(w) == 1


def test_packed_weights_follow_a_variable_that_is_overwritten(session):
    w, total = variable([[1.0]]), variable([[0.0]])
    double, add = session.make_callable(w.assign(w * 2)), session.make_callable(total.assign_add(total * 0 + w @ w))
    for _ in range(3):
        double()
        add()
    assert session.run(total) == 4 + 16 + 64


def test_a_concurrent_reader_never_sees_half_an_update(session):
    a, b = (variable(np.zeros(2**18, np.int32)) for _ in range(2))
    step, spread = (
        session.make_callable([a.assign_add(a * 0 + 1), b.assign(b + 1)]),
        session.make_callable(ops.Max(abs(a - b[::-1]), 0)),
    )
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda turn: step() if turn % 4 else spread(), range(800)))
    assert not any(results[::4])
    assert session.run(a)[0] == 600


def test_a_scatter_of_a_variable_into_itself_reads_the_old_value(session):
    w = variable([1, 2, 3])
    step = session.make_callable(w.assign(ops.TensorScatterUpdate(w, [[2], [0], [1]], w)))
    step()
    step()
    assert session.run(w).tolist() == [3, 1, 2]


@pytest.mark.parametrize("in_the_same_run", [False, True])
def test_a_fetched_list_keeps_the_value_that_it_was_given(session, in_the_same_run):
    w = variable([[1.0]])
    listed, step = ops.TensorListFromTensor(w, [1]).output_handle, w.assign(w * 2)
    session.run(step)
    kept, *_ = session.run([listed, step] if in_the_same_run else [listed])
    session.run(step)
    assert kept["variant"].item().elements.get(0) == 2


def test_a_fetched_list_does_not_follow_the_array_that_was_fed(session):
    x, fed = placeholder(np.float32, [1, 1]), np.ones((1, 1), np.float32)
    kept = session.run(ops.TensorListFromTensor(x, [1]), {x: fed})
    fed += 1
    assert kept["variant"].item().elements.get(0) == 1


def test_reading_between_steps_costs_the_next_step_no_copy(session):
    w = variable(np.ones(2**18, np.float32))
    double, first = session.make_callable(w.assign(w * 2)), session.make_callable(w[0])
    double()
    assert session.variables[w][0] == 2
    assert allocated_by(lambda: (first(), double())) < 2**16
    assert first() == 8


def test_the_updates_of_an_optimiser_share_a_kernel(session):
    w, velocity = (variable(np.ones(100, np.float32)) for _ in range(2))
    gradient = placeholder("float32", [100])
    faster = velocity * 0.5 + gradient
    updates = [velocity.assign(faster), w.assign_sub(0.25 * faster)]
    step = session.make_callable(updates, [gradient])
    for _ in range(2):
        step(np.ones(100, np.float32))
    assert [values[-1] for values in session.run([velocity, w])] == [1.75, 0.1875]
    plan, _ = session._plan(Request.of(session.graph, updates, [gradient]))
    assert [op.type for op in dict(plan.programs)["updates"].segments[0].operations].count("Fused") == 1


def test_a_larger_update_sees_the_new_value_of_a_smaller_once(session):
    small, large = variable(np.ones((2, 3), np.float32)), variable(np.ones((4, 2, 3), np.float32))
    change = placeholder("float32", None)
    grown = small + change
    session.make_callable([small.assign(grown), large.assign(large * grown)], [change])(2)
    assert [np.unique(values).tolist() for values in session.run([small, large])] == [[3], [3]]
