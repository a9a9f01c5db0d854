"""A user's program, which `make lint` gives to mypy and to pyright, and `make test` runs.

Each `assert_type` states what an editor shows. Each ignore comment marks a mistake that both must report, since
both refuse an ignore that is not needed.
"""

from dataclasses import KW_ONLY
from pathlib import Path
from typing import assert_type

import numpy as np

import graphops
from graphops import Graph, Model, Operation, Session, Signature, Tensor, Variable, nn, ops
from graphops import functional as F
from graphops.extend import Array, Input, TypeVariable, dtypes, output, port


def operators(x: Tensor) -> None:
    assert_type(x * 2, Tensor)
    assert_type(2 * x - 1 / x, Tensor)
    assert_type(x > 0, Tensor)
    assert_type((x >= 0) & ~(x == 1) | (x != 2), Tensor)
    assert_type(abs(-x) ** 2 % 3 // 1, Tensor)
    assert_type(x @ np.ones((4, 2)), Tensor)
    assert_type(x[:, None, ::-1], Tensor)
    assert_type(x.shape, tuple[int | None, ...] | None)


def builders(x: Tensor) -> None:
    dense = ops.MatMul(x, np.ones((4, 4)), transpose_b=True, name="dense")
    assert_type(dense.a, Tensor)
    assert_type(dense.transpose_b, bool)
    assert_type(dense.product, Tensor)
    assert_type(ops.Tanh(dense) + 1, Tensor)
    assert_type(ops.Split(1, x, num_split=2).output, tuple[Tensor, ...])
    assert_type(ops.ConcatV2(values=[x, x], axis=0).values, tuple[Tensor, ...])

    images = ops.Reshape(x, [-1, 2, 2, 1])
    convolution = ops.Conv2D(images, np.ones((1, 1, 1, 3)), strides=[1, 1, 1, 1], padding="SAME")
    assert_type(convolution.strides, tuple[int, ...])

    values, indices = ops.TopKV2(x, 2)
    assert_type((values, indices), tuple[Tensor, Tensor])


def mistakes(x: Tensor) -> None:
    ops.MatMul(x)  # type: ignore[call-arg]
    ops.MatMul(x, x, transposed=True)  # type: ignore[call-arg]
    ops.MatMul(x, x, transpose_a="yes")  # type: ignore[arg-type]
    print(ops.MatMul(x, x).output)  # type: ignore[attr-defined]
    F.sum(x, axes=1)  # type: ignore[call-arg]
    graphops.lode("model")  # type: ignore[attr-defined]


class Scale(Operation, registered=False):
    x: Input = port(TypeVariable("T", dtypes.FLOATS))
    _: KW_ONLY
    factor: float = 1.0
    y = output("T")

    def reference(self, x: Array) -> Array:
        return x * self.factor


def own_op(x: Tensor) -> None:
    assert_type(Scale(x, factor=2).y, Tensor)


def functions(x: Tensor) -> None:
    assert_type(F.sqrt(F.sum(x, axis=(0, 1), keepdims=True)), Tensor)
    assert_type(F.std_mean(x, ddof=1), tuple[Tensor, Tensor])
    assert_type(F.split(x, 2, axis=1), list[Tensor])
    assert_type(graphops.variable(np.zeros(4, "float32")), Variable)


def layers() -> None:
    batch = nn.PaddedCausalBatch.placeholders()
    embedded = nn.Embedding(10, 4)(batch.input_ids)
    outputs, state = nn.LSTM(4, 8)(embedded, is_real=batch.attention_mask)
    assert_type(state, nn.LstmState)
    attended = nn.MultiHeadAttention(8, heads=2)(outputs, causal=True)
    loss = nn.cross_entropy(nn.Linear(8, 10)(attended), batch)
    assert_type(loss, Tensor)
    assert_type(nn.Adam(1e-3).minimize(loss), Operation)


def main(folder: Path) -> None:
    with Graph() as graph:
        x = graphops.placeholder("float32", [None, 4], name="x")
        for build in (operators, builders, own_op, functions):
            build(x)
        layers()
        y = x * 2
    with Session(graph) as session:
        assert_type(session, Session)
        assert session.run(y, {x: np.ones((1, 4))}).sum() == 8
        graphops.save(session, folder, {"double": ({"x": x}, {"y": y})})

    model = assert_type(graphops.load(folder), Model)
    double = assert_type(model.signatures["double"], Signature)
    assert assert_type(double(x=np.ones((1, 4))), dict[str, Array])["y"].sum() == 8
