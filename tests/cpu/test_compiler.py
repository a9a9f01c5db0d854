"""The Python that kernels may be written in."""

import ctypes

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba import types
from numba.core.errors import TypingError

from graphops.cpu.compiler.loader import link
from graphops.cpu.compiler.object_code import compile_kernel
from graphops.cpu.dialect import Pointer, Table, inline
from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.target import current_target


@pytest.fixture
def run():
    """Compile a function of this module, and return what it makes of an array."""

    def run(function, values):
        kernel, array = link(compile_kernel(current_target(), function, {})), np.array(values)
        assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(kernel.address)(array.ctypes.data) == 0
        return array

    return run


def builtins(x: Pointer[np.float64]):
    a, b, nan = x[0], x[1], x[2]
    x[0], x[1], x[2], x[3] = min(a, b, 0), max(a, nan), max(nan, a), min(nan, a)
    x[4], x[5], x[6] = int(b), max(int(a), int(b)), float(min(np.uint64(int(b)), np.uint64(7)))
    return 0


def test_builtins_on_numbers_are_pythons(run):
    results = run(builtins, [1.5, -2.5, np.nan, 0, 0, 0, 0])
    np.testing.assert_array_equal(results, [-2.5, 1.5, np.nan, np.nan, -2, 1, 7])


def rotate(x: Table):
    a, b, c, previous = x[0], x[1], x[2], 0
    for _ in range(x[3]):
        previous, a, b, c = a, b, c, a
    x[0], x[1], x[2], x[3] = a, b, c, previous
    return 0


def test_a_loop_may_exchange_its_variables(run):
    assert run(rotate, [1, 2, 3, 4]).tolist() == [2, 3, 1, 1]


@primitive
def known(typer, n):
    value = n.literal_value if isinstance(n, types.IntegerLiteral) else -1
    return types.int64(types.int64), lambda *_: ir.IntType(64)(value)


@inline
def scaled(n, factor=2, offset=0):
    return n * factor + offset


def calls(x: Table):
    x[0], x[1], x[2] = known(3), known(4), known(x[2])
    x[3], x[4] = scaled(x[3]), scaled(x[4], offset=1, factor=3)
    return 0


def test_primitives_see_constants_and_helpers_take_defaults(run):
    assert run(calls, [0, 0, 0, 5, 5]).tolist() == [3, 4, -1, 10, 16]


def mistaken(x: Table):
    return scaled(x, x)


def test_a_type_error_names_the_helper_and_the_file(run):
    with pytest.raises(TypingError, match=r"(?s)scaled does not take.*test_compiler\.py"):
        run(mistaken, [0])


def test_a_users_numba_code_is_unaffected(run):
    run(rotate, [0, 0, 0, 0])
    assert numba.njit(lambda: max([int(2.5), 1]))() == 2
