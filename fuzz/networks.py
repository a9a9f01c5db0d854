"""Tiny networks with the patterns that the rewrites look for. Each returns its output and its feeds."""

from graphops import ops, placeholder

_ONES = [1, 1, 1, 1]


def image(draw, batch):
    x = placeholder("float32", [batch, batch and 6, batch and 6, 3], name="x")
    y = ops.Conv2D(ops.Pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), draw.array(3, 3, 3, 4), strides=_ONES, padding="VALID")
    y = ops.Relu(ops.FusedBatchNormV3(y, *draw.within(1, 2, 4, 4), is_training=False).y)
    y = ops.DepthwiseConv2dNative(y, draw.array(3, 3, 4, 1), strides=_ONES, padding="SAME") + y
    y = ops.MaxPool(y, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    y = ops.BiasAdd(ops.MatMul(ops.Reshape(y, [-1, 36]), draw.array(36, 5)), draw.array(5))
    return ops.Softmax(y), {"x": draw.array(2, 6, 6, 3)}


def dilated(draw, batch):
    x = placeholder("float32", [batch, 2, 4, 4], name="x")
    y = ops.SpaceToBatchND(ops.Transpose(x, [0, 2, 3, 1]), [2, 2], [[2, 2], [2, 2]])
    y = ops.Conv2D(y, draw.array(3, 3, 2, 2), strides=_ONES, padding="VALID")
    y = ops.BatchToSpaceND(y, [2, 2], [[0, 0], [0, 0]])
    return ops.Mean(ops.Transpose(y, [0, 3, 1, 2]), [2, 3]), {"x": draw.array(2, 2, 4, 4)}


def attention(draw, batch):
    ids = placeholder("int32", [batch, batch and 3], name="ids")
    x = ops.GatherV2(draw.array(7, 8), ids, 0)
    shape = ops.Pack([ops.Shape(ids).output[0], -1, 2, 4])
    q, k, v = (ops.Transpose(ops.Reshape(x @ draw.array(8, 8), shape), [0, 2, 1, 3]) for _ in range(3))
    weights = ops.Softmax(ops.BatchMatMulV2(q, k, adj_y=True) * 0.5)
    y = ops.Einsum([ops.BatchMatMulV2(weights, v), draw.array(2, 4, 8)], equation="bhtd,hdo->bto")
    return y - ops.Mean(y, -1, keep_dims=True), {"ids": draw.within(0, 7, 2, 3, dtype="int32")}


def unrolled(draw, batch):
    x, state = placeholder("float32", [2, batch, 3], name="x"), placeholder("float32", [batch, 4], name="state")
    weights = ops.Identity(draw.array(7, 8))
    for step in ops.Unpack(x, num=2):
        gate, new = ops.Split(1, ops.MatMul(ops.ConcatV2([step, state], 1), weights), num_split=2)
        state = gate * new
    return state[:, 1:3], {"x": draw.array(2, 2, 3), "state": draw.array(2, 4)}


def sequence(draw, batch):
    x = placeholder("float32", [batch, 1, batch and 7, 3], name="x")
    y = ops.Relu(ops.Conv2D(x, draw.array(1, 3, 3, 4), strides=[1, 1, 2, 1], padding="SAME"))
    y = ops.AvgPool(y, ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding="SAME")[:, 0, -5:]
    return ops.Max(y * ops.Mean(y, 1, keep_dims=True), 1), {"x": draw.array(2, 1, 7, 3)}


NETWORKS = [image, sequence, dilated, attention, unrolled]
