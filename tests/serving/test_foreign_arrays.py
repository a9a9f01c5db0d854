"""Other libraries' arrays come in through the standard protocols."""

import array

import numpy as np
import pandas as pd
import pytest

import graphops
from graphops import InvalidArgumentError, constant, placeholder
from graphops.cuda.arrays import dlpack
from ops_registry.core.arrays import as_array

VALUES = np.arange(6.0).reshape(2, 3)


class WithArray:
    def __init__(self, values):
        self.__array__ = values.__array__


class WithInterface:
    def __init__(self, values):
        self.values, self.__array_interface__ = values, values.__array_interface__


class WithDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@pytest.fixture
def check(session):
    """Hold an array to `expected` as a feed, as a variable's value and as a constant, which keeps its dtype."""

    def check(given, expected):
        x, weights = placeholder("float32"), graphops.variable(np.zeros(expected.shape, np.float32))
        session.variables[weights] = given
        np.testing.assert_array_equal(session.run(x + weights, {x: given}), np.float32(2 * expected), strict=True)
        np.testing.assert_array_equal(session.run(constant(given)), expected, strict=True)

    return check


@pytest.mark.parametrize("wrap", [WithArray, WithInterface, WithDLPack, memoryview, pd.DataFrame])
@pytest.mark.parametrize("values", [VALUES, np.float32(VALUES), np.int64(VALUES).T[::2]], ids=["wide", "fit", "view"])
def test_each_protocol_alone_is_enough(check, wrap, values):
    check(wrap(values), values)


@pytest.mark.parametrize("wrap", [WithArray, WithInterface, WithDLPack, memoryview])
def test_an_array_that_fits_is_not_copied(wrap):
    assert np.shares_memory(as_array(wrap(VALUES), VALUES.dtype), VALUES)


def test_a_buffer_is_fed(session):
    x = placeholder("int32")
    assert session.run(x + 1, {x: array.array("h", [1, 2])}).tolist() == [2, 3]


def test_a_librarys_refusal_is_passed_on(session):
    class OnAnotherDevice:
        def __dlpack__(self, **options):
            raise BufferError("it is not in the CPU's memory")

    x = placeholder("float32")
    with pytest.raises(InvalidArgumentError, match="not in the CPU's memory"):
        session.run(x, {x: OnAnotherDevice()})


def test_the_columns_of_a_frame(session):
    frame = pd.DataFrame({"word": ["é", "b"], "count": pd.array([1, 2], "Int64"), "flag": [True, False]}, [7, 3])
    word, count, both = placeholder("string", [2]), placeholder("int32", [2]), placeholder("float32", [2, 2])
    feeds = {word: frame["word"].astype("category"), count: frame["count"], both: frame[["count", "flag"]]}
    results = [result.tolist() for result in session.run([word, count, both], feeds)]
    assert results == [["é".encode(), b"b"], [1, 2], [[1, 1], [2, 0]]]


@pytest.mark.parametrize(("dtype", "column"), [("int32", pd.array([1, None], "Int64")), ("string", ["a", None])])
def test_a_missing_entry_is_refused_where_nothing_can_stand_for_it(session, dtype, column):
    x = placeholder(dtype)
    with pytest.raises(InvalidArgumentError, match="cannot feed"):
        session.run(x, {x: pd.Series(column)})


@pytest.mark.oracle
def test_pytorch(check, session):
    torch = pytest.importorskip("torch")
    tensor, x = torch.tensor(VALUES), placeholder("float32")
    check(tensor, VALUES)
    check(tensor.float().T, np.float32(VALUES).T)
    check(WithDLPack(tensor), VALUES)
    assert torch.from_dlpack(session.run(-x, {x: tensor})).equal(-tensor.float())
    with pytest.raises(InvalidArgumentError, match="detach"):
        session.run(x, {x: tensor.requires_grad_()})


@pytest.mark.oracle
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "bool", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 1, 3)])
def test_tensorflow_exchanges_capsules_as_with_a_gpu(tf, dtype, shape):
    """Only the device that a capsule names differs there."""
    tensor = tf.cast(np.arange(np.prod(shape)).reshape(shape), dtype)
    with pytest.raises(RuntimeError, match="stream"):
        tensor.__dlpack__(stream=dlpack.DEFAULT_STREAM)
    for producer in (tensor, dlpack.producer_of(tf.experimental.dlpack.to_dlpack(tensor))):
        assert producer.__dlpack_device__() == (dlpack.CPU, 0)
        taken = np.asarray(dlpack.phantom_of(producer))
        np.testing.assert_array_equal(taken, tensor.numpy(), strict=True)
        capsule = dlpack.capsule_for(taken, taken.ctypes.data, taken.shape, taken.dtype, 0)
        dlpack._tensor_in(capsule).device_type = dlpack.CPU
        np.testing.assert_array_equal(tf.experimental.dlpack.from_dlpack(capsule).numpy(), taken, strict=True)


@pytest.mark.oracle
def test_jax(check, session):
    jnp = pytest.importorskip("jax.numpy")
    values, x, half = jnp.asarray(VALUES, "float32"), placeholder("float32"), placeholder("bfloat16")
    check(values, np.float32(VALUES))
    check(WithDLPack(values), np.float32(VALUES))
    assert jnp.array_equal(jnp.asarray(session.run(-x, {x: values})), -values)
    np.testing.assert_array_equal(session.run(half, {half: values.astype("bfloat16")}), VALUES)
