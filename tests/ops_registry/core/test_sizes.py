"""Traced sizes give what plain integers give, for all the inputs that pass their guards."""

import operator
from itertools import product
from random import Random

import numpy as np
import pytest

import graphops
from graphops.extend import Input, Spec, output, port
from ops_registry.array.shaping import ShapeArithmetic
from ops_registry.core import sizes
from ops_registry.core.shapes import sliced
from ops_registry.core.sizes import SizeTrace, TracedSize, guard_if_equal, guard_if_less, plain
from ops_registry.core.sizes.operators import GUARDS

SMALL = range(-4, 7)
HUGE = [2**31, -(2**31) - 1, 2**40, 2**60 + 1, -(2**60), 2**61 - 1, 2**61, 2**63 - 1, -(2**63)]
FUNCTIONS = [
    *[operator.add, operator.sub, operator.mul] * 3,
    *[operator.floordiv, operator.mod, sizes.minimum, sizes.maximum, sizes.less, sizes.equal, min, max],
    lambda a, b: a << b % 70,
    lambda a, b: a.bit_length() - abs(b),
    lambda a, b: a * b // b,
    lambda a, b: a + 1 if a == b else b,
    lambda a, b: a if a >= b + 1 else -b,
    lambda a, b: 0 if guard_if_equal(a, b) else a - b,
    lambda a, b: a if guard_if_less(a, b) else sizes.minimum(a, b),
]
INPUTS, STEPS = 3, 8


def formula(seed):
    """Return a random function from three integers to some more. A zero divisor gives 7."""

    def compute(inputs):
        random, values = Random(seed), list(inputs)
        for _ in range(STEPS):
            function, (a, b) = random.choice(FUNCTIONS), random.choices([*values, *values, 0, 1, -1, 3, -4], k=2)
            try:
                values.append(function(a, b))
            except ZeroDivisionError:
                values.append(7)
        return values

    return compute


def draw_inputs(random):
    return [random.choice(HUGE if random.random() < 0.1 else SMALL) for _ in range(INPUTS)]


def replayed(trace, results, inputs):
    """Return the values of traced results for other inputs, or None if a guard refuses those."""
    try:
        values = trace.evaluate(inputs)
    except ZeroDivisionError:  # The guard before the division has failed.
        return None
    if not all(values[size.number] for size in trace.sizes if size.operator in GUARDS):
        return None
    return [values[size.number] if isinstance(size, TracedSize) else size for size in map(plain, results)]


def test_a_trace_agrees_with_integers_on_all_inputs_that_pass_its_guards():
    served = 0
    for seed in range(400):
        random, trace, compute = Random(seed), SizeTrace(), formula(seed)
        results = compute(list(map(trace.input, hints := random.choices(SMALL, k=INPUTS))))
        assert replayed(trace, results, hints) == compute(hints)
        for inputs in (random.choices(SMALL, k=INPUTS) for _ in range(20)):
            if (values := replayed(trace, results, inputs)) is not None:
                assert values == compute(inputs), (seed, hints, inputs)
                served += 1
    assert served > 2000


class Formula(ShapeArithmetic, registered=False):
    """Its shape rule computes a formula, as far as int64 holds that, so a tape's size program does."""

    x: Input = port(np.int64, rank=1)
    y = output(np.int64)

    def infer(self, x):
        if not x.has_value:
            return (INPUTS + STEPS,)
        self.traced.append(x)
        return Spec(x.dtype, (INPUTS + STEPS,), np.array(self.fitting(x.integers), object))

    def fitting(self, inputs):
        return [value if -(2**63) <= value < 2**63 else 0 for value in self.compute(inputs)]


Formula.built_in = True  # A user's shape rule is given plain integers.


def test_the_native_size_program_agrees_with_integers(monkeypatch, graph):
    x, traced, runs = graphops.placeholder("int64", [INPUTS]), [], 0
    monkeypatch.setattr(Formula, "traced", traced, raising=False)
    y = Formula(x)
    for seed in range(40):
        monkeypatch.setattr(Formula, "compute", staticmethod(formula(seed)), raising=False)
        random, run = Random(seed), graphops.Session(graph).make_callable(y, [x])
        for inputs in (draw_inputs(random) for _ in range(50)):
            assert run(inputs).tolist() == y.fitting(inputs), (seed, inputs)
            runs += 1
    assert len(traced) < runs / 2


def test_equal_polynomials_are_one_size_and_need_no_guard():
    trace = SizeTrace()
    a, b = trace.input(3), trace.input(5)
    assert (a + 1) * (b * 4) // 4 is a * b + b
    assert (a + b - a - b, a + 1 > a) == (0, True)
    assert not any(size.operator in GUARDS for size in trace.sizes)


def test_only_a_shortcut_that_is_taken_is_guarded():
    trace = SizeTrace()
    a, b, c = trace.input(3), trace.input(5), trace.input(3)
    assert (guard_if_equal(a, b), guard_if_less(b, a), guard_if_equal(a, c)) == (False, False, True)
    assert replayed(trace, [c * 2 - a], [4, 4, 4]) == [4]
    assert replayed(trace, [], [4, 5, 3]) is None


def test_a_use_as_a_plain_int_pins_a_size_and_those_that_equal_it():
    trace = SizeTrace()
    a, b, c, d = map(trace.input, (3, 3, 8, 9))
    assert a == b
    assert (list(range(b)), hash(c // 4)) == ([0, 1, 2], 2)
    assert [size.is_pinned for size in (a, b, c, d)] == [True, True, False, False]
    assert trace.forced_inputs() == {a.number, c.number}


def test_a_memoized_function_pins_nothing_and_keeps_traces_apart():
    @sizes.memoized
    def count(shape):
        calls.append(shape)
        return shape[0] * shape[1]

    calls = []
    for trace in (SizeTrace(), SizeTrace()):
        a, b = trace.input(3), trace.input(3)
        assert replayed(trace, [count((a, 2)), count((b, 2)), count((a, 2)), count((3, 2))], [4, 5]) == [8, 10, 8, 6]
    assert len(calls) == 5


BOUNDS = [None, -9, -3, -1, 0, 1, 2, 9]


@pytest.mark.parametrize("step", [None, 1, 2, 5, -1, -3])
def test_a_slice_of_a_traced_size_picks_what_it_does_of_a_range(step):
    for start, stop in product(BOUNDS, repeat=2):
        trace, picked = SizeTrace(), slice(start, stop, step)
        results = sliced(trace.input(4), picked)
        for size in range(12):
            expected = range(size)[picked]
            assert [*sliced(size, picked)] == replayed(trace, results, [size]) == [expected.start, len(expected)]
