"""Reductions, statistics, sorting and distinct elements."""

from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from graphops import functional as F

AXES = [None, 0, -1, (), (2, 0), (0, 1, 2)]
TIES = np.array([[2, np.nan, np.inf, 2, -np.inf, 0], [np.nan, 1, -1, np.nan, np.inf, 1], [3, 1, 3, 0, 0, 1]], "f4")


def over_axes(function, x, axes=AXES, **options):
    return [function(x, axis=axis, keepdims=keepdims, **options) for axis in axes for keepdims in (False, True)]


def on_rows(function):
    """Make a function of a vector into a reduction over any axes."""

    def reduce(x, axis, keepdims):
        axes = sorted(np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim))
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        result = np.apply_along_axis(function, -1, moved.reshape(*moved.shape[: x.ndim - len(axes)], -1))
        return np.expand_dims(result, axes) if keepdims else result

    return reduce


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "min", "all", "any", "var", "std", "median"])
def test_reductions(as_numpy, real, name):
    as_numpy(lambda xp, x: over_axes(getattr(xp, name), x), real(3, 4, 5).round(1))


@pytest.mark.parametrize("name", ["max", "min", "median", "argmax", "argmin"])
def test_nans_and_ties(as_numpy, name):
    as_numpy(lambda xp, x: over_axes(getattr(xp, name), x, [None, 0, 1]), TIES)


def test_extremes_of_bools(as_numpy):
    as_numpy(lambda xp, x: [xp.max(x, 0), xp.min(x, 0), xp.argmax(x, 0)], TIES > 0)


def test_integers_are_widened(as_numpy):
    as_numpy(lambda xp, x: [xp.sum(x), xp.sum(x > 0), xp.prod(x), xp.mean(x)], np.array([2**30, 2**30, -3], np.int32))


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_an_index_over_several_axes_is_flat(agrees, real, name):
    agrees(lambda x: over_axes(getattr(F, name), x), lambda x: over_axes(on_rows(getattr(np, name)), x), real(3, 4, 5))


@pytest.mark.parametrize("axis", [None, 1, (0, -1)])
def test_spread_with_the_mean_far_from_zero(agrees, real, axis):
    agrees(
        lambda x: [*F.var_mean(x, axis, ddof=1), *F.std_mean(x, axis, ddof=1)],
        lambda x: [x.var(axis, ddof=1), x.mean(axis), x.std(axis, ddof=1), x.mean(axis)],
        real(3, 4, 5).round() + 4096,
    )


def test_logsumexp(agrees, real):
    expected = on_rows(np.logaddexp.reduce)
    agrees(lambda x: over_axes(F.logsumexp, x), lambda x: over_axes(expected, x), real(3, 4, 5) * 100)
    extremes = np.array([[-np.inf, -np.inf], [np.inf, 1], [np.nan, 1], [-np.inf, 1], [-1e4, -1e4]], np.float32)
    agrees(lambda x: F.logsumexp(x, 1), lambda x: expected(x, 1, False), extremes)


@pytest.mark.parametrize("ord", [2, 1, 0, 3, 0.5, -1, np.inf, -np.inf])
def test_norms_and_distances(agrees, real, ord):
    axes = [None, 1, (0, 2)]
    agrees(
        lambda x, y: [*over_axes(F.vector_norm, x, axes, ord=ord), F.dist(x, y, ord=ord), F.dist(x, x, ord=ord)],
        lambda x, y: [
            *over_axes(np.linalg.vector_norm, x, axes, ord=ord),
            *(np.linalg.vector_norm(x - other, ord=ord) for other in (y, x)),
        ],
        real(3, 4, 5).round(1),
        real(5),
    )


def test_mode(agrees, real):
    def commonest(row):
        return max(sorted(Counter(row).items()), key=lambda item: item[1])

    def expected(x):
        values, counts = (over_axes(on_rows(lambda row, i=i: commonest(row)[i]), x) for i in (0, 1))
        return values + counts

    agrees(lambda x: sum(zip(*over_axes(F.mode, x), strict=True), ()), expected, real(3, 4, 5).round())


@pytest.mark.parametrize(
    "x",
    [
        TIES,
        np.array([[5, -(2**31), 5], [2**31 - 1, 0, -1]], "i4"),
        np.array([[0, 255, 7, 0]], "u1"),
        TIES > 0,
        TIES[:0],
    ],
    ids=["floats", "signed", "unsigned", "bools", "empty"],
)
def test_sorting_is_stable(agrees, x):
    axes = [-1, 0, None]
    agrees(
        lambda x: [function(x, axis) for function in (F.sort, F.argsort) for axis in axes],
        lambda x: [function(x, axis, stable=True) for function in (np.sort, np.argsort) for axis in axes],
        x,
    )


def test_descending_order_keeps_nans_last(agrees):
    agrees(
        lambda x: [F.sort(x, descending=True), F.argsort(x, descending=True)],
        lambda x: [-np.sort(-x), np.argsort(-x, stable=True)],
        TIES,
    )


@pytest.mark.parametrize("x", [TIES, TIES[0, :1], TIES[0, :0]], ids=["many", "one", "none"])
def test_unique(as_numpy, x):
    flags = dict.fromkeys(["return_index", "return_inverse", "return_counts"], True)
    as_numpy(lambda xp, x: [xp.unique(x), *xp.unique(x, **flags)], x, sized_by_values=True)


@pytest.mark.parametrize("x", [[[1, 1, 2], [2, 2, 1]], []])
def test_unique_consecutive(agrees, x):
    def expected(x):
        runs = [list(run) for _, run in groupby(x.flat)]
        counts = np.array([len(run) for run in runs], np.int64)
        values = np.array([run[0] for run in runs], x.dtype)
        return values, values, np.repeat(np.arange(len(runs)), counts).reshape(x.shape), counts

    agrees(
        lambda x: [F.unique_consecutive(x), *F.unique_consecutive(x, return_inverse=True, return_counts=True)],
        expected,
        np.array(x, np.float32),
        sized_by_values=True,
    )


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (F.vector_norm, [300, 400], 500),
        (F.std, [-300, 300], 300),
        (F.var, [-300, 300, 0, 0], 45_000),
        (F.logsumexp, [0] * 70_000, np.log(70_000)),
    ],
    ids=["vector_norm", "std", "var", "logsumexp"],
)
def test_halves_do_not_overflow_on_the_way(agrees, function, x, expected):
    agrees(function, lambda x: np.float16(expected), np.float16(x))
