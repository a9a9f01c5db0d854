"""Random use of sessions on a GPU, beside twins on the CPU. No array that a caller still has may ever change."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import graphops
from graphops import Session, ops, placeholder
from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.tape import fixed_buffers

assert_close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4)
SIZE = 4


def blend(x, y):
    return (x - y) * 0.5


def on_host(x):
    return ops.TopKV2(x, ops.Size(x).output).values


def loop(body, *start):
    return graphops.while_loop(lambda i, *_: i < 3, lambda i, *rest: (i + 1, *body(*rest)), (0, *start))[1:]


class Model:
    """Requests that take two vectors of any size, and those that use variables and so need `SIZE` elements."""

    def __init__(self):
        self.feeds = x, y = placeholder("float32", [None]), placeholder("float32", [None])
        self.variables = first, second = [graphops.variable(np.arange(SIZE, dtype="f4") + n) for n in range(2)]
        u, v, z = first.as_tensor(), second.as_tensor(), blend(x, y)
        self.pure = [
            [z, z, x, ops.Reshape(z, [-1]).output, blend(z[::-1], x)],
            [blend(on_host(z), y), on_host(x)],
            [*loop(lambda a, b: (blend(on_host(a), b), a), x, y), blend(y, x)],
            [*loop(lambda a, b, c: (on_host(b), c, blend(a, x)), x, y, z)],
            [*loop(lambda a, b: (b, blend(a, b)), x, on_host(y))],
            [graphops.cond(x[0] > y[0], lambda: x, lambda: on_host(z)), z],
        ]
        self.stateful = [
            [blend(blend(u, v), x)],
            [u, v],
            [first.assign(blend(u, x))],
            [new := blend(u[::-1], z), first.assign(new), second.assign(new)],
            [first.assign(v), second.assign(u)],
            [first.assign(x), second.assign(blend(v, on_host(z)))],
            [z, first.assign(blend(u, z[::-1])), second.assign(blend(v, u))],
        ]
        missing = ops.GatherV2(z, ops.ArgMax(y, 0).output + 1000, 0).output
        self.failing = [first.assign(blend(u, missing)), z]


class Caller:
    """Makes random requests of a GPU's session and of its twin. It keeps some results, each with its twin's."""

    def __init__(self, model, sessions, seed, is_alone):
        self.model, self.sessions, self.is_alone = model, sessions, is_alone
        self.random, self.kept = random.Random(seed), []
        self.driver = sessions[0].planning.device.driver
        self.refilled = np.empty(SIZE, "f4"), DeviceArray.empty(self.driver, (SIZE,), np.dtype("f4"))

    def feed(self, size):
        values = np.float32([self.random.uniform(-1, 1) for _ in range(size)])
        choice, former = self.random.randrange(6), [pair for pair in self.kept if pair[1].size == size]
        if choice < 2 and former:
            return self.random.choice(former)
        if choice < 4 and size == SIZE:
            self.refilled[0][:] = values
            with self.driver.in_use():
                self.driver.upload(self.refilled[1].address, values)
            return self.refilled[choice % 2], self.refilled[0]
        return (values if choice % 2 else DeviceArray.mirroring(self.driver, values).copy()), values

    def call(self, request, size, keeping):
        given, twins = (
            dict(zip(self.model.feeds, feeds, strict=True))
            for feeds in zip(self.feed(size), self.feed(size), strict=True)
        )
        results = self.sessions[0].run(request, given, keep_on_device=self.random.random() < 0.8)
        for result, expected in zip(results, self.sessions[1].run(request, twins), strict=True):
            if expected is not None:
                assert_close(result, expected)
                if self.random.random() < keeping:
                    self.kept.append((self.exported(result), expected))

    def exported(self, result):
        """Return a result, or an array that has only its memory, as another library's has."""
        if isinstance(result, DeviceArray) and self.random.random() < 0.5:
            return self.sessions[0].planning.device.accept(result.__dlpack__(), result.dtype)
        return result

    def disturb(self):
        model, (gpu, cpu), choice = self.model, self.sessions, self.random.randrange(5)
        feeds = {tensor: self.feed(SIZE)[0] for tensor in model.feeds}
        if choice == 0:
            with pytest.raises(graphops.InvalidArgumentError):
                gpu.run(model.failing, feeds)
        elif choice == 1:
            with suppress(graphops.DeadlineExceededError):
                gpu.run(self.random.choice(model.pure), feeds, timeout=self.random.uniform(1e-5, 1e-3))
        elif choice == 2:
            self.sessions = gpu.clone(), cpu.clone()
        elif choice == 3 and self.is_alone:
            variable = self.random.choice(model.variables)
            gpu.variables[variable], cpu.variables[variable] = self.feed(SIZE)

    def run(self, bursts):
        """Requests come in bursts, so that buffers are lent and graphs replay."""
        for _ in range(bursts):
            request = self.random.choice(self.model.pure + self.model.stateful[: None if self.is_alone else 2])
            is_pure, keeping = any(request is each for each in self.model.pure), self.random.choice([0, 0, 0.2, 1])
            size = self.random.choice([SIZE, SIZE, 1, 9]) if is_pure else SIZE
            for _ in range(self.random.randrange(1, 6)):
                self.call(request, size, keeping)
            self.disturb()
            for result, expected in self.kept:
                assert_close(result, expected)
            self.kept = self.random.sample(self.kept, min(len(self.kept), 8))


@pytest.fixture(params=["small", "large", "huge"])
def treated_as(request, monkeypatch):
    """Have tiny arrays treated as large ones are, whose copies are rationed, or as huge ones, which no cell keeps."""
    execution = "graphops.runtime.execution"
    if request.param != "small":
        for name, nbytes in (("_SMALL_BYTES", 0), ("_BYTES_PER_CALL", 32), ("_BYTES_PER_LAUNCH", 4)):
            monkeypatch.setattr(fixed_buffers, name, nbytes)
        for name in ("cells.WORTH_TAKING", "cells._SMALLEST_BUFFER", "workspace._WORTH_FREEING"):
            monkeypatch.setattr(f"{execution}.{name}", 0)
    if request.param == "huge":
        for name in ("workspace._KEPT_BYTES", "program._KEPT_BY_OTHERS"):
            monkeypatch.setattr(f"{execution}.{name}", 40)
    monkeypatch.setattr(fixed_buffers, "_SETTLING_CALLS", 4)


@pytest.mark.parametrize("threads", [1, 3])
def test_results_match_and_stay_and_no_memory_is_left(graph, driver, treated_as, threads):
    def bytes_in_use():
        with driver.in_use():
            driver.pool.release()
        return driver.pool.nbytes

    gc.collect()
    model, before = Model(), bytes_in_use()
    bursts = 6 if driver.is_simulated else 60 // threads
    with Session(graph, "cuda") as gpu, Session(graph) as cpu, ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda seed: Caller(model, (gpu, cpu), seed, threads == 1).run(bursts), range(threads)))
    gpu.reset()
    gc.collect()
    assert bytes_in_use() - before <= 512 * len(model.variables)  # Their first values can still be read.
