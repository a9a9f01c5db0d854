"""Stateless random ops that are given their stream as a `key` and a `counter`, as TensorFlow 2 and Keras 3 do."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ops_registry import ops
from ops_registry.array.sources import constant
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    index_type,
    output,
    port,
    shapes,
)
from ops_registry.random import distributions, philox
from ops_registry.random.seeded import WHOLE_WORDS, Scrambled, Tseed, check_seed

__all__ = [
    "StatelessRandomGetAlg",
    "StatelessRandomGetKeyCounter",
    "StatelessRandomGetKeyCounterAlg",
    "StatelessRandomNormalV2",
    "StatelessRandomUniformFullIntV2",
    "StatelessRandomUniformIntV2",
    "StatelessRandomUniformV2",
    "StatelessShuffle",
    "StatelessTruncatedNormalV2",
]

PHILOX, _ANY_ALGORITHM = 1, 3


def check_algorithm(alg: Spec) -> None:
    if alg.sizes[0] not in (PHILOX, _ANY_ALGORITHM, None):
        raise UnimplementedError(f"alg is {alg.sizes[0]}, but only Philox, which is {PHILOX}, is supported")


class StatelessRandomGetAlg(Operation):
    """Choice of the random number algorithm for the `alg` input of stateless ops. It is always 1, for Philox."""

    alg = output(np.int32)

    def infer(self) -> Dims:
        return ()

    def reference(self) -> int:
        return PHILOX

    def expand(self) -> Operand:
        return constant(PHILOX)


class KeyAndCounter(Operation, registered=False):
    """Takes a stream apart. An op that would put it together again reads the `stream` itself."""

    stream: Input = port(np.uint64)
    key = output(np.uint64)
    counter = output(np.uint64)

    def infer(self, stream: Spec) -> list[Dims]:
        return [(1,), (2,)]

    def expand(self) -> list[Operand]:
        return [self.stream[:1], self.stream[:0:-1]]


class StatelessRandomGetKeyCounter(Operation):
    """Derivation of a Philox `key` and `counter` from a `seed` of two integers.

    With them, `StatelessRandomUniformV2` draws what `StatelessRandomUniform` does with the seed. The low half of the
    counter comes first.
    """

    seed: Input = port(Tseed, rank=1)
    key = output(np.uint64)
    counter = output(np.uint64)

    def infer(self, seed: Spec) -> list[Dims]:
        check_seed(seed)
        return [(1,), (2,)]

    def reference(self, seed: Array) -> list[Array]:
        stream = philox.scrambled_stream(seed)
        return [stream[:1], stream[:0:-1]]

    def expand(self) -> list[Operand]:
        return list(KeyAndCounter(Scrambled(self.seed).stream))


class StatelessRandomGetKeyCounterAlg(StatelessRandomGetKeyCounter):
    """Derivation of a Philox `key`, `counter` and `alg` from a `seed`.

    It is `StatelessRandomGetKeyCounter` and `StatelessRandomGetAlg` in one op.
    """

    alg = output(np.int32)

    def infer(self, seed: Spec) -> list[Dims]:
        return [*super().infer(seed), ()]

    def reference(self, seed: Array) -> list[Array]:
        return [*super().reference(seed), np.array(PHILOX)]

    def expand(self) -> list[Operand]:
        return [*super().expand(), constant(PHILOX)]


class Keyed(distributions.RandomOp, registered=False):
    """Base of the ops that take `key`, `counter` and `alg`. A subclass lists a second base, whose port comes first."""

    key: Input = port(np.uint64, rank=1)
    counter: Input = port(np.uint64, rank=1)
    alg: Input = port(np.int32, rank=0, static=True)

    def infer(self, *inputs: Spec) -> Any:
        key, counter, alg = inputs[1:4]
        shapes.merge_size("1 and the length of key", 1, key.size)
        if counter.size in (0, 1):
            raise InvalidArgumentError(f"counter must have at least 2 elements, not {counter.size}")
        check_algorithm(alg)
        return super().infer(*inputs)

    def new_stream(self, *inputs: Array) -> Array:
        key, counter = inputs[1:3]
        return np.append(key, counter[1::-1])

    def expand(self) -> Operand:
        if isinstance(parts := self.key.op, KeyAndCounter) and self.key is parts.key and self.counter is parts.counter:
            return self.drawn_from(parts.stream)
        return self.drawn_from(ops.ConcatV2([self.key, self.counter[1::-1]], 0).output)


class ShapeInput(Operation, registered=False):
    """The first port of the keyed ops that fill a tensor, and their output."""

    shape: Input = port(index_type("Tshape"), rank=1, static=True)
    output = output("dtype")


class KeyedFloats(Keyed, ShapeInput, registered=False):
    """Base of the keyed ops that draw floats."""

    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.float32, allowed=dtypes.FLOATS)


class StatelessRandomUniformV2(KeyedFloats):
    """Uniform random floats in `[0, 1)`, determined by `key` and `counter` (`tf.random.stateless_uniform`).

    `key` has one element, and `counter` at least two; `StatelessRandomGetKeyCounter` makes them from a seed. `alg` is
    1, for Philox, or 3, for automatic choice, which is Philox too.
    """

    draw = distributions.UniformFloats


class StatelessRandomNormalV2(KeyedFloats):
    """Standard normal random floats, determined by `key` and `counter` as in `StatelessRandomUniformV2`."""

    draw = distributions.NormalFloats


class StatelessTruncatedNormalV2(KeyedFloats):
    """Truncated normal random floats in `(-2, 2)`, determined by `key` and `counter`; see `TruncatedNormal`."""

    draw = distributions.TruncatedFloats


class StatelessRandomUniformIntV2(Keyed, ShapeInput):
    """Uniform random integers in `[minval, maxval)`, determined by `key` and `counter`; see `RandomUniformInt`."""

    minval: Input = port(TypeVariable("dtype", WHOLE_WORDS), rank=0)
    maxval: Input = port("dtype", rank=0)

    draw = distributions.BoundedIntegers


class StatelessRandomUniformFullIntV2(Keyed, ShapeInput):
    """Uniform random integers over the whole range of `dtype` (random bits), determined by `key` and `counter`."""

    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.uint64, allowed=WHOLE_WORDS)

    draw = distributions.AnyIntegers


class ValueInput(Operation, registered=False):
    """The first port of `StatelessShuffle`, and its output."""

    value: Input = port(TypeVariable("T"))
    output = output("T")


class StatelessShuffle(Keyed, ValueInput):
    """Random shuffle of `value` along its first axis, determined by `key` and `counter`."""

    draw = distributions.ShuffleDraw
    no_gradient = "it prepares data, and TensorFlow defines none either"
