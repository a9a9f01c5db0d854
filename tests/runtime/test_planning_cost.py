"""Planning finds Tensors by hash: a search of a list would call `==` on each, which is slow and grows quadratically."""

import numpy as np

import graphops
from graphops import functional as F
from ops_registry.core import equality


def test_planning_a_training_step_compares_no_tensors(session, monkeypatch):
    x = hidden = graphops.placeholder("float32", [None, 2])
    weights = [graphops.variable(np.eye(2, dtype="float32")) for _ in range(4)]
    for weight in weights:
        hidden = graphops.ops.Tanh(hidden @ weight + 1)
    loss = F.sum(hidden * hidden)
    updates = [w.assign_sub(0.1 * grad) for w, grad in zip(weights, graphops.gradients(loss, weights), strict=True)]
    callers = []
    monkeypatch.setattr(equality, "compare", lambda *_, caller: callers.append(caller) or NotImplemented)
    for fetches in (loss, [loss, updates]):
        session.run(fetches, {x: [[1, 2]]})
    assert callers == []
