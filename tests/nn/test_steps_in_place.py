"""A step overwrites its variables and their moments, and costs no more than the rows that it uses."""

import tracemalloc

import numpy as np
import pytest

import graphops
from graphops import functional, nn

OPTIMIZERS = {"SGD": lambda rate: nn.SGD(rate, 0.9), "Adam": nn.Adam, "AdamW": nn.AdamW}
FEEDS = {"ids": [[7, 199_999, 7]], "rate": 0.001}


def new_session(kind):
    with graphops.Graph() as graph:
        embedding = nn.Embedding(200_000, 64, initializer=lambda rng, shape: np.ones(shape, np.float32))
        ids, rate = (
            graphops.placeholder(np.int64, [1, None], name="ids"),
            graphops.placeholder(np.float32, [], name="rate"),
        )
        loss = functional.sum(functional.square(nn.Linear(64, 3)(embedding(ids))))
        graphops.ops.Identity(loss, name="loss")
        OPTIMIZERS[kind](rate).minimize(loss, max_norm=1, name="train")
    return graphops.Session(graph)


def addresses(session):
    return {name: array.ctypes.data for name, array in session.state.values.items() if array.ndim}


def assert_steps_in_place(session):
    first_loss, _ = session.run("loss", FEEDS), session.run("train", FEEDS)
    before = addresses(session)
    table = session.variables["Embedding/table"]
    tracemalloc.start()
    try:
        loss, _ = session.run("loss", FEEDS), session.run("train", FEEDS)
        allocated = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert allocated < 2**18
    assert addresses(session) == before
    assert loss < first_loss
    assert np.flatnonzero((session.variables["Embedding/table"] != table).any(1)).tolist() == [7, 199_999]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_a_clipped_step_with_a_fed_rate(kind):
    assert_steps_in_place(new_session(kind))


def test_a_step_on_moments_that_were_loaded(tmp_path):
    session = new_session("AdamW")
    session.run("train", FEEDS)
    graphops.save(session, tmp_path / "stopped")
    assert_steps_in_place(graphops.load(tmp_path / "stopped").session)
