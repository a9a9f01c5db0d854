"""Kernels keep their scratch memory in the arena, so they run on threads whose stacks are as small as musl's."""

import pytest

PROGRAM = """
import threading
import numpy as np
import graphops
from graphops import ops

def ones(*shape):
    return np.ones(shape, "f4")

def fed(*shape):
    feeds[x := graphops.placeholder("float32", shape)] = np.random.default_rng(0).random(shape, "f4")
    return x

feeds, results, same = {{}}, [], dict(strides=[1] * 4, padding="SAME")
weights = np.random.default_rng(1).normal(size=(3, 3, 64, 64)).astype("f4")
with graphops.Graph() as graph:
    y = {fetch}
threading.stack_size(128 * 1024)  # for the pool's workers too
thread = threading.Thread(target=lambda: results.append(graphops.Session(graph, threads=2).run(y, feeds)))
thread.start()
thread.join()
print(np.array_equal(results[0], graphops.Session(graph, threads=1).run(y, feeds)))
"""
FETCHES = {
    "Winograd": "ops.Conv2D(fed(1, 32, 32, 64), weights, **same)",
    "an input's gradient": "ops.Conv2DBackpropInput([8, 16, 16, 64], weights, fed(8, 16, 16, 64), **same)",
    "a filter's gradient": "ops.Conv2DBackpropFilter(fed(2, 16, 16, 64), weights.shape, fed(2, 16, 16, 64), **same)",
    "attention": "ops.Softmax(fed(4, 96, 32) @ fed(4, 32, 300)) @ fed(4, 300, 32)",
    "a spectrum": "ops.RFFT(fed(16, 4096), [4096])",
}


@pytest.mark.parametrize("name", FETCHES)
def test_a_run_on_a_stack_of_128_kib(python, name):
    assert python(PROGRAM.format(fetch=FETCHES[name])) == "True"
