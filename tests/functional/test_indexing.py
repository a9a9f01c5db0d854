"""Shaping, joining, indexing and padding."""

import numpy as np
import pytest

from graphops import functional as F

CASES = {
    "reshape": lambda xp, x: [xp.reshape(x, shape) for shape in [-1, (4, -1), (xp.size(x, 1), 2, 5, 1)]],
    "expand_dims": lambda xp, x: [xp.expand_dims(x, axis) for axis in [0, -1, (), (4, -5), (1, -2, 2)]],
    "squeeze": lambda xp, x: [xp.squeeze(x[:1, :, :1], axis) for axis in [None, -1, (), (0, 2)]],
    "transpose": lambda xp, x: [xp.transpose(x, axes) for axes in [None, (0, 1, 2), (-1, 0, 1)]],
    "moveaxis": lambda xp, x: [xp.moveaxis(x, 0, -1), xp.moveaxis(x, (2, 0), (1, 2))],
    "broadcast_to": lambda xp, x: xp.broadcast_to(x[:, :1], (3, 2, 6, 5)),
    "tile": lambda xp, x: [xp.tile(x, reps) for reps in [2, (), (2, 0), (2, 1, 2, 1), (xp.size(x, 0), 1)]],
    "concat": lambda xp, x: [xp.concat([x, x[:, :2], x], axis=axis) for axis in [1, -2, None]] + [xp.concat([x])],
    "stack": lambda xp, x: [xp.stack([x, x * 2], axis) for axis in [0, 2, -1]],
    "split": lambda xp, x: [*xp.split(x, 2, -2), *xp.split(x, [1, 1, -1, 9], 2), *xp.split(x, [1])],
    "array_split": lambda xp, x: [*xp.array_split(x, 3, -1), *xp.array_split(x, 4), *xp.array_split(x, 1, 1)],
    "take": lambda xp, x: [xp.take(x, indices, axis) for indices in [-1, [[0, -2], [1, 1]]] for axis in [None, 0, -1]],
    "where": lambda xp, x: [xp.where(x > 0, x, 0), xp.where(xp.floor(x[0]), 2, x[:, :1])],
}


@pytest.mark.parametrize("name", CASES)
def test_as_numpy(as_numpy, real, name):
    as_numpy(CASES[name], real(2, 4, 5))


@pytest.mark.parametrize(("shape", "axis"), [((2, 4, 7), -1), ((3, 4, 5), 0), ((1, 6, 5), 1), ((9,), None)])
def test_take_along_axis(as_numpy, real, rng, shape, axis):
    def taken(xp, x, indices):
        return [xp.take_along_axis(source, indices, axis) for source in (x, x[:, :1] if axis == 0 else x[:1])]

    as_numpy(taken, real(2, 4, 5), rng.integers(-2, 2, shape))


@pytest.mark.parametrize(
    ("ranges", "steps", "key"),
    [
        ([(1, 4), (0, 5)], None, np.s_[1:4, 0:5]),
        ([(0, 5), (1, 6)], [2, 3], np.s_[0:5:2, 1:6:3]),
        ([(None, 1)], [-2], np.s_[:1:-2]),
        ([(2, 2), (-3, None)], None, np.s_[2:2, -3:]),
    ],
)
def test_patches(agrees, real, ranges, steps, key):
    def replaced(x, values):
        x = x.copy()
        x[key] = values
        return x

    x = real(5, 6)
    agrees(
        lambda x, new: [F.get_patch(x, ranges, steps), *(F.set_patch(x, v, ranges, steps) for v in (new, 7))],
        lambda x, new: [x[key], replaced(x, new), replaced(x, 7)],
        x,
        real(*x[key].shape),
    )


@pytest.mark.parametrize(("rows", "shape"), [(1, (3,)), (-1, ()), ([3, -4], (2, 3)), ([0, 2], (3,))])
def test_rows_are_assigned(agrees, real, rows, shape):
    def assigned(x, values, rows):
        x = x.copy()
        x[rows] = values
        return x

    agrees(F.set_rows, assigned, real(4, 3), real(*shape), np.array(rows))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding_of_any_width(as_numpy, real, mode):
    widths = [0, 1, (2, 0), [(0, 0), (7, 9), (2, 1)]]
    as_numpy(lambda xp, x: [xp.pad(x, width, mode) for width in widths], real(2, 3, 1))


def test_padding_with_a_value(as_numpy, real):
    as_numpy(lambda xp, x: xp.pad(x, (1, 2), constant_values=4), real(2, 3))
