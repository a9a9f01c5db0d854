"""Feeds and results that stay on the GPU."""

import gc
from traceback import TracebackException
from types import SimpleNamespace

import numpy as np
import pytest

import graphops
from graphops import placeholder
from graphops.cuda.arrays.device_array import DeviceArray

VALUES = np.arange(6, dtype="f4").reshape(2, 3)


def by_dlpack(array):
    return SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)


def by_interface(array, **changes):
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__ | changes, owner=array)


class TensorFlowTensor:
    """It exports as TensorFlow's tensors do, which tests/serving/test_foreign_arrays.py checks."""

    def __init__(self, array):
        self._array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if stream is not None or dl_device is not None or copy:
            raise RuntimeError("no stream, device or copy can be asked for")
        return self._array.__dlpack__()


def as_capsule(array):
    return array.__dlpack__()


@pytest.fixture
def negate(session):
    x = placeholder("float32")
    return session.make_callable(-x, [x], keep_on_device=True)


@pytest.mark.parametrize("protocol", [by_dlpack, by_interface, TensorFlowTensor, as_capsule])
def test_a_result_is_fed_again_without_a_copy(negate, driver, monkeypatch, protocol):
    result = negate(VALUES)
    assert isinstance(result, DeviceArray)
    with monkeypatch.context() as patch:
        patch.setattr(driver, "download", None)
        patch.setattr(driver, "upload", None)
        again = negate(protocol(result))
    np.testing.assert_array_equal(again, VALUES, strict=True)
    np.testing.assert_array_equal(result, -VALUES, strict=True)
    assert negate(protocol(negate(np.zeros((0, 2))))).shape == (0, 2)


def test_a_producer_that_takes_a_stream_is_asked_to_order_the_default_one(negate):
    result, streams = negate(VALUES), []
    export = lambda stream: streams.append(stream) or result.__dlpack__()  # noqa: E731
    negate(SimpleNamespace(__dlpack__=export, __dlpack_device__=result.__dlpack_device__))
    assert streams == [1]


def test_a_producers_own_kind_of_error_is_reported(negate):
    def export(stream):
        raise LookupError("qint8 is not supported")

    with pytest.raises(graphops.InvalidArgumentError, match="DLPack cannot pass it: qint8"):
        negate(SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: (2, 0)))


def test_a_capsule_may_hold_the_hosts_memory_and_serves_once(negate):
    np.testing.assert_array_equal(negate(capsule := VALUES.copy().__dlpack__()), -VALUES)
    with pytest.raises(graphops.InvalidArgumentError, match="only once"):
        negate(capsule)


def test_other_layouts_and_dtypes_are_converted(session, negate):
    transposed = by_interface(negate(VALUES), shape=(3, 2), strides=(4, 12), stream=1)
    np.testing.assert_array_equal(negate(transposed), VALUES.T)
    wide = placeholder("float64")
    np.testing.assert_array_equal(session.run(wide + 0, {wide: negate(VALUES)}), -VALUES.astype(float), strict=True)


def test_a_feed_that_is_not_aligned_for_vectors_is_copied(session, negate):
    x, parts = placeholder("complex64"), negate(VALUES)
    shifted = by_interface(parts, shape=(2,), typestr="<c8", data=(parts.address + 4, False))
    assert session.run(x[::-1], {x: shifted}).tolist() == [-3 - 4j, -1 - 2j]
    shifted = by_interface(parts, shape=(2,), data=(parts.address + 8, False))
    assert session.planning.device.accept(shifted, VALUES.dtype).address % 16 == 0


def test_a_result_of_one_element_is_a_number_and_a_condition(session, negate):
    assert (float(negate(1.5)), int(negate(2)), bool(negate(0)), bool(negate(1))) == (-1.5, -2, False, True)


def test_a_quantised_result_is_fed_again(session):
    levels = graphops.ops.QuantizeV2(np.float32([0, 255]), 0.0, 255.0, T="quint8").output
    kept = session.run(levels, keep_on_device=True)
    assert session.run(graphops.ops.Dequantize(levels, 0.0, 255.0), {levels: kept}).tolist() == [0, 255]


def test_managed_memory_is_taken(negate):
    managed = SimpleNamespace(__dlpack__=negate(VALUES).__dlpack__, __dlpack_device__=lambda: (13, 0))
    np.testing.assert_array_equal(negate(managed), VALUES)


def test_bfloat16_travels_by_dlpack(session):
    x = placeholder("bfloat16")
    run = session.make_callable(x + x, [x], keep_on_device=True)
    assert np.asarray(run(by_dlpack(run([1.5])))).tolist() == [6]


def test_a_fetched_feed_or_constant_is_the_callers_own(session, negate):
    x, given = placeholder("float32"), negate(VALUES)
    fed, known = session.run([x, graphops.constant([1, 2])], {x: given}, keep_on_device=True)
    assert fed.address != given.address
    assert (np.asarray(fed).sum(), np.asarray(known).tolist(), type(known)) == (-15, [1, 2], DeviceArray)


def test_a_capsule_keeps_its_memory_until_it_is_dropped(negate):
    address, capsule = (result := negate(VALUES)).address, result.__dlpack__()
    del result
    assert address not in {array.address for array in [negate(VALUES) for _ in range(30)]}
    del capsule
    gc.collect()
    assert address in {
        array.address for array in [DeviceArray.empty(negate(0).driver, (1,), VALUES.dtype) for _ in range(200)]
    }


def test_memory_of_another_device_is_refused(negate):
    with pytest.raises(graphops.InvalidArgumentError, match="not in the memory of cuda:0"):
        negate(SimpleNamespace(__cuda_array_interface__=VALUES.__array_interface__))


def test_a_report_of_the_local_variables_does_not_read_a_gpus_memory(negate):
    unreadable = SimpleNamespace(__cuda_array_interface__=VALUES.__array_interface__ | {"data": (4096, False)})
    with pytest.raises(graphops.InvalidArgumentError) as caught:
        negate(unreadable)
    report = TracebackException.from_exception(caught.value.__context__, capture_locals=True)
    assert "<float32[2, 3] on a GPU>" in "".join(report.format())
