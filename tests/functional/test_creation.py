"""Tensors made from shapes, and the sizes of tensors."""

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError
from graphops import functional as F


def test_tensors_of_a_given_shape(as_numpy):
    def filled(xp):
        made = [make(shape, np.float32) for make in (xp.zeros, xp.ones) for shape in [3, (), (2, 0)]]
        return [*made, xp.full(2, 7, np.int64)]

    as_numpy(filled)


def test_tensors_shaped_by_another(as_numpy, real):
    def filled(xp, x):
        made = [xp.ones(shape, np.float32) for shape in [xp.shape(x), [xp.size(x, 1), 2], xp.size(x)]]
        like = [xp.zeros_like(x), xp.ones_like(x, np.int32), xp.full_like(x, 2.5), xp.full_like(x, x[0])]
        return [*made, *like, xp.full((2, 3), x[0])]

    as_numpy(filled, real(2, 3))


def test_empty_tensors_hold_zeros(agrees, real):
    agrees(lambda x: [F.empty(F.shape(x)), F.empty_like(x)], lambda x: [x * 0, x * 0], real(2, 3))


def test_arange_of_numbers(as_numpy):
    bounds = [(5,), (0,), (-2,), (2, 9, 3), (9, 2, -3), (2, 9, -1), (0, 0.9, 0.3), (1, 1.3, 0.1), (1.0, 0.0)]
    as_numpy(lambda xp: [xp.arange(*each, dtype=np.float64) for each in bounds])


@pytest.mark.parametrize("bounds", [(2, 9, 3), (9, 2, -3), (9, 2, 1), (2, 9, -1)])
def test_arange_of_tensors(as_numpy, bounds):
    as_numpy(lambda xp, *fed: xp.arange(*fed), *map(np.array, bounds), sized_by_values=True)


def test_eye(as_numpy, real):
    as_numpy(lambda xp, x: [xp.eye(xp.size(x), dtype=np.float32), xp.eye(2, xp.size(x), 1, np.float32)], real(4))


def test_defaults_are_those_of_constant(graph):
    made = [F.zeros(1), F.full(1, 1), F.full(1, 1.0), F.arange(2), F.arange(2.0), F.uniform(), F.add(1, 0.5)]
    assert [x.dtype for x in made] == ["f4", "i4", "f4", "i4", "f4", "f4", "f4"]


def test_random_numbers_have_their_distribution(session):
    even, bell = session.run([F.uniform(2, [3, 6], (20_000, 2), seed=1), F.normal(5, 2, 40_000, seed=1)])
    np.testing.assert_allclose([even.min(0), even.mean(0), even.max(0)], [[2, 2], [2.5, 4], [3, 6]], atol=0.03)
    np.testing.assert_allclose([bell.mean(), bell.std(), np.mean(abs(bell - 5) < 2)], [5, 2, 0.683], atol=0.03)


@pytest.mark.parametrize("draw", [F.uniform, F.normal])
def test_a_seed_fixes_the_sequence_of_each_session(graph, draw):
    fetches = [draw(size=9, seed=0), draw(size=9, seed=1), draw(np.zeros(9))]
    session = graphops.Session(graph)
    first, second, anew = session.run(fetches), session.run(fetches), graphops.Session(graph).run(fetches)
    assert [np.array_equal(*pair) for pair in zip(first, anew, strict=True)] == [True, True, False]
    assert len({values.tobytes() for values in first + second}) == 6
    assert len(set(first[2])) > 1


@pytest.mark.parametrize("layout", ["NC", "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW", "N?DHWC"])
def test_named_sizes(agrees, layout):
    names = layout.replace("?", "")
    agrees(
        lambda x: [F.named_size(x, name, channels_first=layout[1] == "C") for name in names],
        lambda x: [x.shape[layout.index(name)] for name in names],
        np.zeros(range(2, 2 + len(layout)), np.float32),
    )


def test_flat_indices_and_positions(as_numpy, real):
    def there_and_back(xp, x, flat):
        position = xp.unravel_index(flat, xp.shape(x))
        return [*position, xp.ravel_multi_index(position, (3, 5, 6)), xp.ravel_multi_index([flat, 1], (24, 2))]

    as_numpy(there_and_back, real(2, 3, 4), np.array([[0, 23], [7, 13]]))


@pytest.mark.parametrize("index", [-1, 6])
def test_an_index_outside_the_shape_fails_the_run(session, index):
    fed = graphops.placeholder("int64", [None])
    for result in (F.unravel_index(fed, (2, 3))[1], F.ravel_multi_index([0, fed], (2, 6))):
        with pytest.raises(InvalidArgumentError, match="outside_the_shape"):
            session.run(result, {fed: [0, index]})
