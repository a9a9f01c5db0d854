"""Ctrl-C and a timeout stop an endless loop within 0.1 s.

That is counted in the running thread's CPU time, which a busy machine does not stretch.
"""

import signal
import threading
import time

import numpy as np
import pytest

import graphops
from graphops import ops


def many_tiny_steps(x):
    for _ in range(150):
        x = ops.ReverseV2(ops.Cumsum(x, 0), [0]).output
    return x


BODIES = {
    "one tiny step": (lambda x: x * 2, (1, 1)),
    "many tiny steps": (many_tiny_steps, (2, 1)),
    "a large product": (lambda x: x @ x, (512, 512)),
    "a loop in the loop": (
        lambda x: graphops.while_loop(lambda i, _: i < 2**30, lambda i, y: (i + 1, -y), (0, x))[1],
        (1, 1),
    ),
}


@pytest.fixture(params=BODIES)
def loop(request, graph):
    """Return a function of whether the loop goes on. It has run once, and it is checked again afterwards."""
    body, shape = BODIES[request.param]
    goes_on, x = graphops.placeholder(bool, []), graphops.placeholder("float32", shape)
    (y,) = graphops.while_loop(lambda _: goes_on, lambda x: (body(x),), (x,))
    session, feeds = graphops.Session(graph), {x: np.ones(shape, "f4")}
    assert "In Python" not in str(session.explain(y, feeds | {goes_on: False}))
    with pytest.raises(graphops.DeadlineExceededError):
        session.run(y, feeds | {goes_on: True}, timeout=0)
    yield lambda timeout=None: session.run(y, feeds | {goes_on: True}, timeout=timeout)
    assert session.run(y, feeds | {goes_on: False}).all()


def test_a_timeout(loop):
    start = time.thread_time()
    with pytest.raises(graphops.DeadlineExceededError):
        loop(timeout=0.01)
    assert time.thread_time() - start < 0.01 + 0.1


def test_ctrl_c(loop):
    main = threading.get_ident()
    clock, pressed = time.pthread_getcpuclockid(main), []
    start = time.clock_gettime(clock)

    def press():
        while time.clock_gettime(clock) < start + 0.02:
            time.sleep(0.001)
        signal.pthread_kill(main, signal.SIGINT)
        pressed.append(time.clock_gettime(clock))

    previous, user = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Thread(target=press)
    try:
        user.start()
        with pytest.raises(KeyboardInterrupt):
            loop()
        stopped = time.clock_gettime(clock)
    finally:
        user.join()
        signal.signal(signal.SIGINT, previous)
    assert stopped - pressed[0] < 0.1


def test_a_timeout_covers_a_variables_initializer(graph, session):
    (endless,) = graphops.while_loop(lambda x: x > 0, lambda x: (x * 2,), (1.0,))
    with pytest.raises(graphops.DeadlineExceededError):
        session.run(graphops.variable(endless), timeout=0.01)
