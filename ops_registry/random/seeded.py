"""Stateless random ops whose stream is a pure function of the two integers in `seed`."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    Operand,
    Operation,
    Spec,
    TypeVariable,
    attr,
    dtypes,
    index_type,
    output,
    port,
    shapes,
)
from ops_registry.random import distributions, philox

__all__ = [
    "StatelessMultinomial",
    "StatelessRandomNormal",
    "StatelessRandomUniform",
    "StatelessRandomUniformFullInt",
    "StatelessRandomUniformInt",
    "StatelessTruncatedNormal",
]

Tseed = TypeVariable("Tseed", dtypes.INDICES, np.int64)
WHOLE_WORDS = dtypes.INDICES | {"uint32", "uint64"}


def check_seed(seed: Spec) -> None:
    shapes.merge_size("2 and the length of seed", 2, seed.dims[0])


class Scrambled(Operation, registered=False):
    """Turns a seed into the Philox stream that TensorFlow derives from it."""

    seed: Input = port(TypeVariable("Tseed", WHOLE_WORDS), rank=1)
    stream = output(np.uint64)

    reference = staticmethod(philox.scrambled_stream)

    def infer(self, seed: Spec) -> Dims:
        check_seed(seed)
        return (3,)


class Seeded(distributions.RandomOp, registered=False):
    """Base of the stateless ops whose stream comes from a port named `seed`, which each subclass declares."""

    def infer(self, *inputs: Spec) -> Any:
        check_seed(inputs[self.schema.positions["seed"]])
        return super().infer(*inputs)

    def new_stream(self, *inputs: Array) -> Array:
        return philox.scrambled_stream(inputs[self.schema.positions["seed"]])

    def expand(self) -> Operand:
        return self.drawn_from(Scrambled(self.input_tensors[self.schema.positions["seed"]]).stream)


class SeededFloats(Seeded, registered=False):
    """Base of the seeded ops that draw floats."""

    shape: Input = port(index_type("T"), rank=1, static=True)
    seed: Input = port(Tseed, rank=1)
    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.float32, allowed=dtypes.FLOATS)
    output = output("dtype")


class StatelessRandomUniform(SeededFloats):
    """Uniform random floats in `[0, 1)`, determined by `seed` (`tf.random.stateless_uniform`).

    `seed` is two integers. The same seed always gives the same numbers, which are TensorFlow's.
    """

    draw = distributions.UniformFloats


class StatelessRandomNormal(SeededFloats):
    """Standard normal random floats, determined by the two integers in `seed` (`tf.random.stateless_normal`)."""

    draw = distributions.NormalFloats


class StatelessTruncatedNormal(SeededFloats):
    """Truncated normal random floats in `(-2, 2)`, determined by the two integers in `seed`; see `TruncatedNormal`."""

    draw = distributions.TruncatedFloats


class StatelessRandomUniformInt(Seeded):
    """Uniform random integers in `[minval, maxval)`, determined by `seed`; see `RandomUniformInt`."""

    shape: Input = port(TypeVariable("T", dtypes.INDICES), rank=1, static=True)
    seed: Input = port(Tseed, rank=1)
    minval: Input = port(TypeVariable("dtype", dtypes.INDICES), rank=0)
    maxval: Input = port("dtype", rank=0)
    output = output("dtype")

    draw = distributions.BoundedIntegers


class StatelessRandomUniformFullInt(Seeded):
    """Uniform random integers over the whole range of `dtype` (random bits), determined by `seed`."""

    shape: Input = port(index_type("T"), rank=1, static=True)
    seed: Input = port(TypeVariable("Tseed", WHOLE_WORDS, np.int64), rank=1)
    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.uint64, allowed=WHOLE_WORDS)
    output = output("dtype")

    draw = distributions.AnyIntegers


class StatelessMultinomial(Seeded):
    """Samples of categorical distributions, determined by `seed` (`tf.random.stateless_categorical`).

    The other ports are as in `Multinomial`.
    """

    logits: Input = port(TypeVariable("T", dtypes.FLOATS), rank=2)
    num_samples: Input = port(np.int32, rank=0, static=True)
    seed: Input = port(Tseed, rank=1)
    _: KW_ONLY
    output_dtype: DTypeAttr = attr(default=np.int64, allowed=dtypes.INDICES)
    output = output("output_dtype")

    draw = distributions.CategoricalDraw
