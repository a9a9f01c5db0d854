"""PyTorch's weights, against the formulas of its manual, which need no PyTorch."""

import numpy as np
import pytest

from graphops import InvalidArgumentError, nn


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(from_input, from_state, cell, hidden):
    i, f, g, o = np.split(from_input + from_state, 4, -1)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return cell, sigmoid(o) * np.tanh(cell)


def gru_step(from_input, from_state, cell, hidden):
    (x_r, x_z, x_n), (h_r, h_z, h_n) = np.split(from_input, 3, -1), np.split(from_state, 3, -1)
    z = sigmoid(x_z + h_z)
    return cell, (1 - z) * np.tanh(x_n + sigmoid(x_r + h_r) * h_n) + z * hidden


@pytest.mark.parametrize(("kind", "step"), [(nn.LSTM, lstm_step), (nn.GRU, gru_step)])
def test_a_bidirectional_stack(session, rng, kind, step):
    x = sequence = rng.normal(size=(2, 4, 3))
    state_dict, columns = {"other.weight": None}, kind.gates * 5
    for depth in range(2):
        outputs = np.zeros((2, 4, 2, 5))
        for direction, suffix in enumerate(["", "_reverse"]):
            sizes = {
                "weight_ih": (columns, sequence.shape[2]),
                "weight_hh": (columns, 5),
                "bias_ih": columns,
                "bias_hh": columns,
            }
            w, u, b, c = arrays = [rng.normal(0, 0.5, size) for size in sizes.values()]
            state_dict |= {f"rnn.{name}_l{depth}{suffix}": array for name, array in zip(sizes, arrays, strict=True)}
            cell = hidden = np.zeros((2, 5))
            for time in range(4)[:: 1 - 2 * direction]:
                cell, hidden = step(sequence[:, time] @ w.T + b, hidden @ u.T + c, cell, hidden)
                outputs[:, time, direction] = hidden
        sequence = outputs.reshape(2, 4, 10)

    layer = kind(3, 5, layers=2, bidirectional=True)
    layer.load_pytorch(session, state_dict, "rnn.")
    np.testing.assert_allclose(session.run(layer(x)[0]), sequence, atol=1e-5)
    with pytest.raises(InvalidArgumentError, match=r"no place for.*weight_ih_l1"):
        kind(3, 5, bidirectional=True).load_pytorch(session, state_dict, "rnn.")


def test_attention(session, rng):
    sizes = {"in_proj_weight": (18, 6), "in_proj_bias": 18, "out_proj.weight": (6, 6), "out_proj.bias": 6}
    w, b, out_w, out_b = arrays = [rng.normal(0, 0.5, size) for size in sizes.values()]
    x = rng.normal(size=(2, 4, 6))
    q, k, v = (part.reshape(2, 4, 2, 3) for part in np.split(x @ w.T + b, 3, -1))
    scores = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / 3**0.5) * np.tri(4)
    mixed = np.einsum("bhqk,bkhd->bqhd", scores / scores.sum(-1, keepdims=True), v)

    layer = nn.MultiHeadAttention(6, 2)
    layer.load_pytorch(session, dict(zip(sizes, arrays, strict=True)))
    for y in (layer(x, causal=True), layer(x, is_hidden=nn.generate_causal_mask(4))):
        np.testing.assert_allclose(session.run(y), mixed.reshape(x.shape) @ out_w.T + out_b, atol=1e-5)


def test_embedding_linear_and_layer_norm(session, rng):
    table, w, b, scale, offset = (rng.normal(size=size) for size in [(7, 3), (3, 3), 3, 3, 3])
    embedding, linear, norm = nn.Embedding(7, 3), nn.Linear(3, 3), nn.LayerNorm(3)
    embedding.load_pytorch(session, {"weight": table})
    linear.load_pytorch(session, {"weight": w, "bias": b})
    norm.load_pytorch(session, {"weight": scale, "bias": offset})
    y = table[np.array([[6, 0]])] @ w.T + b
    expected = (y - y.mean(-1, keepdims=True)) / np.sqrt(y.var(-1, keepdims=True) + 1e-5) * scale + offset
    np.testing.assert_allclose(session.run(norm(linear(embedding([[6, 0]])))), expected, atol=1e-5)


def test_nothing_is_loaded_unless_everything_fits(session):
    layer = nn.Linear(2, 3)
    with pytest.raises(InvalidArgumentError, match=r"bias must have shape \[3\]"):
        layer.load_pytorch(session, {"weight": np.zeros((3, 2)), "bias": np.zeros(2)})
    assert session.variables[layer.weight].all()
