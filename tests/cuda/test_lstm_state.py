"""An LstmState whose arrays live on the GPU."""

import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import graphops
from graphops import nn
from graphops.nn import LstmState


@pytest.fixture
def states(session, rng):
    """One state, on the host and on the GPU."""
    state = LstmState(*rng.normal(size=(2, 3, 1, 2)).astype("f4"))
    fed = LstmState.placeholders(state.shape)
    return state, session.run(fed, {fed: state}, keep_on_device=True)


def test_a_stream_never_moves_its_state_to_the_host(session, monkeypatch, rng):
    x, before = graphops.placeholder(np.float32, [1, 1, 2]), LstmState.placeholders([1, 1, 3])
    after, steps = nn.LSTM(2, 3)(x, before)[1], rng.normal(size=(3, 1, 1, 2))
    advance, host = session.make_callable(after, [x, before], keep_on_device=True), graphops.Session(session.graph)
    state, expected = LstmState.initial([1, 1, 3], device="cuda"), LstmState.initial([1, 1, 3])
    with monkeypatch.context() as patch:
        patch.setattr("graphops.cuda.arrays.device_array.DeviceArray.__array__", None)
        for step in steps:
            state, expected = advance(step, state), host.run(after, {x: step, before: expected})
    assert (state.device, state.shape) == ("cuda:0", (1, 1, 3))
    np.testing.assert_allclose(state.unpack(), expected.unpack(), atol=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        lambda state: [state[-1], state.slice(slice(None, None, -2), 0), state[[2, 0]]],
        lambda state: [state.squeeze_dim(-2), state.unsqueeze_dim(dim=1), copy.copy(state)],
        lambda state: [LstmState.stack([state, LstmState.initial(state.shape)], -1), *state.chunk(2)],
    ],
)
def test_methods_give_what_they_give_on_the_host_and_stay_on_the_gpu(states, method):
    expected, results = map(method, states)
    assert results == expected
    assert {result.device for result in results} == {"cuda:0"}


def test_another_librarys_arrays_are_copied_where_they_are(states):
    def foreign(array):
        return SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)

    expected, state = states
    mapped = state.map_state(foreign)
    assert (mapped, mapped.device) == (expected, "cuda:0")
    assert mapped.cell.address != state.cell.address


def test_it_leaves_the_gpu_by_numpy_by_pickle_or_as_a_constant(session, states):
    expected, state = states
    assert {state.map_state(np.asarray).device, pickle.loads(pickle.dumps(state)).device} == {"cpu"}
    fed = LstmState.placeholders(state.shape)
    assert session.run(LstmState.stack([state, fed]), {fed: state}) == LstmState.stack([expected] * 2)


def test_both_halves_must_be_on_one_device(states):
    with pytest.raises(graphops.InvalidArgumentError, match=r"one device.*cuda:0"):
        LstmState(states[0].cell, states[1].hidden)
