"""A dry load runs a model's initializers in NumPy, and must give them the values that a real load does."""

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.debugging import dry_loading
from graphops.formats.encoding import encode_graph
from graphops.formats.messages import message_class


@pytest.fixture
def load_dry(graph, tmp_path, monkeypatch):
    monkeypatch.setattr(dry_loading, "build_program", None)  # It would need the walker.

    def load(init):
        meta = message_class("MetaGraphDef")()
        encode_graph(graph, meta.graph_def)
        meta.collection_def["legacy_init_op"].node_list.value.append(init.name)
        (tmp_path / "model.meta").write_bytes(meta.SerializeToString())
        return dry_loading.load_dry(tmp_path / "model.meta").session

    return load


def handle(name):
    return ops.VarHandleOp(dtype="int32", shape=[], shared_name=name, name=name)


def test_loops_and_branches_are_interpreted(load_dry):
    def step(n, count):
        return graphops.cond(ops.Equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), count + 1

    _, count = graphops.while_loop(lambda n, _: n > 1, step, [np.int32(27), np.int32(0)])
    assert load_dry(ops.AssignVariableOp(handle("steps"), count)).variables["steps"] == 111


def test_a_variable_without_a_value_fails_only_if_it_is_read(load_dry):
    unset, result = handle("unset"), handle("result")

    def read():
        return ops.ReadVariableOp(unset, dtype="int32").value

    guarded = graphops.cond(ops.VarIsInitializedOp(unset), read, lambda: np.int32(7))
    assert load_dry(ops.AssignVariableOp(result, guarded)).variables["result"] == 7
    with pytest.raises(graphops.FailedPreconditionError, match="unset"):
        load_dry(ops.AssignVariableOp(result, read() + 1))
