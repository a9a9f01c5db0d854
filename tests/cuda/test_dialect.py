"""The primitives that kernels are written in, each in a small kernel of its own."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.compiler import dialect as d
from graphops.cuda.compiler.dialect import IS_SIMULATED, cuda
from graphops.cuda.compiler.layouts import divided
from graphops.kernels.arguments import Pointer, T
from tests.cuda import sass

ROWS = 12


def reverse_vectors(side, dtype):
    number, threads = getattr(np, dtype), side**2
    lanes = 16 // np.dtype(dtype).itemsize
    held = ROWS * lanes

    @d.launch_bounds(threads, shared_bytes=16 * threads)
    def kernel(x: Pointer[T], out: Pointer[T], skew: int):
        shared, kept = d.shared_memory(number), cuda.local.array(held, number)
        for row in d.unrolled(range(ROWS)):
            d.load_into(kept, row * lanes, d.advanced(x, skew), (row * threads + d.thread()) * lanes)
        for row in d.unrolled(range(ROWS)):
            d.store_from(shared, d.thread() * lanes, kept, (ROWS - 1 - row) * lanes)
            d.barrier()
            other = d.load_vector(shared, (threads - 1 - d.thread()) * lanes)
            d.store_vector(out, (row * threads + d.thread()) * lanes, other)
            d.barrier()

    return kernel


def shuffles(side, dtype):
    def kernel(x: Pointer[T], out: Pointer[T]):
        out[d.thread()] = d.shuffle(d.shuffle_xor(x[d.thread()], 1), d.thread() + 1)

    return kernel


def divisions(side):
    def kernel(x: Pointer[np.int64], y: Pointer[np.int64]):
        x[d.thread()], y[d.thread()] = divided(x[d.thread()], y[d.thread()])

    return kernel


def relay(side):
    @d.launch_bounds(side**2, cooperative=True)
    def kernel(turn: Pointer[np.uint32], out: Pointer[np.int64]):
        if d.thread() == 0:
            while d.acquire_load(turn, 0) != d.block_count() - 1 - d.block():
                pass
            out[d.block()] = out[d.block() + 1] + 1
            d.release_add(turn, 0, 1)

    return kernel


@pytest.fixture
def launch(driver, monkeypatch, tmp_path):
    """Launch one of the kernels above on copies of some arrays, and return what they then hold."""
    monkeypatch.setitem(sys.modules, "graphops.cuda.ops.test.kernels.dialect", SimpleNamespace(**globals()))
    monkeypatch.setenv("GRAPHOPS_CACHE_DIR", str(tmp_path))  # The key of a kernel does not cover this file.

    def launch(kernel, blocks, threads, *arguments):
        arrays = [DeviceArray.mirroring(driver, each).copy() for each in arguments if isinstance(each, np.ndarray)]
        with driver.in_use():
            kernel.launch(blocks, threads, *(array.address for array in arrays), *arguments[len(arrays) :])
        return [np.asarray(array) for array in arrays]

    return launch


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_vectors_pass_through_registers_and_shared_memory(driver, launch, dtype):
    x = np.arange(ROWS * driver.threads * 16 // np.dtype(dtype).itemsize, dtype=dtype).reshape(ROWS, driver.threads, -1)
    _, out = launch(driver.load("test.dialect.reverse_vectors", dtype=dtype), 1, driver.threads, x, 0 * x, 0)
    np.testing.assert_array_equal(out, x[::-1, ::-1])
    if not IS_SIMULATED:
        code = sass.instructions(next(reversed(driver.kernels)))
        assert not sass.spills(code)
        assert not sass.loops(code)
        assert {each.opcode for each in code if each.name in ("LDG", "LDS", "STG", "STS")} == {
            "LDG.E.128", "LDS.128", "STG.E.128", "STS.128"
        }  # fmt: skip


@pytest.mark.skipif(not IS_SIMULATED, reason="it would end the process")
def test_the_simulator_refuses_a_misaligned_vector(driver, launch):
    x = np.zeros(8 * ROWS * driver.threads, "f4")
    with pytest.raises(IndexError, match="not aligned"):
        launch(driver.load("test.dialect.reverse_vectors", dtype="float32"), 1, driver.threads, x, x, 1)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_shuffles_stay_within_their_warp(driver, launch, rng, dtype):
    x = rng.uniform(0, 255, (2, driver.warp)).astype(dtype)
    _, out = launch(driver.load("test.dialect.shuffles", dtype=dtype), 1, x.size, x, 0 * x)
    np.testing.assert_array_equal(out, np.roll(x[:, np.arange(driver.warp) ^ 1], -1, 1))
    if not IS_SIMULATED:
        code = sass.instructions(next(reversed(driver.kernels)))
        assert {each.opcode for each in code if each.name == "SHFL"} == {"SHFL.BFLY", "SHFL.IDX"}


def test_the_blocks_of_a_cooperative_launch_can_wait_for_later_ones(driver, launch):
    kernel = driver.load("test.dialect.relay")
    blocks = driver.resident_blocks(kernel)
    _, out = launch(kernel, blocks, driver.threads, np.zeros(1, "u4"), np.zeros(blocks + 1, "i8"))
    assert out.tolist() == list(range(blocks, -1, -1))
    if not IS_SIMULATED:
        with pytest.raises(Exception, match="COOPERATIVE_LAUNCH_TOO_LARGE"):
            launch(kernel, blocks + 1, driver.threads, np.zeros(1, "u4"), np.zeros(blocks + 2, "i8"))


def test_numbers_of_any_size_are_divided(driver, launch):
    x, y = np.int64([2**32 - 1, 2**32, 2**63 - 1, 5]), np.int64([7, 3, 1, 2**40])
    np.testing.assert_array_equal(launch(driver.load("test.dialect.divisions"), 1, len(x), x, y), divmod(x, y))
