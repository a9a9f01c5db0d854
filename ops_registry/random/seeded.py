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
    """The stream of a seed."""

    seed: Input = port(TypeVariable("Tseed", WHOLE_WORDS), rank=1)
    stream = output(np.uint64)

    reference = staticmethod(philox.scrambled_stream)

    def infer(self, seed: Spec) -> Dims:
        check_seed(seed)
        return (3,)


class Seeded(distributions.RandomOp, registered=False):
    """A subclass has the port `seed`."""

    def infer(self, *inputs: Spec) -> Any:
        check_seed(inputs[self.schema.positions["seed"]])
        return super().infer(*inputs)

    def new_stream(self, *inputs: Array) -> Array:
        return philox.scrambled_stream(inputs[self.schema.positions["seed"]])

    def expand(self) -> Operand:
        return self.drawn_from(Scrambled(self.input_tensors[self.schema.positions["seed"]]).stream)


class SeededFloats(Seeded, registered=False):
    shape: Input = port(index_type("T"), rank=1, static=True)
    seed: Input = port(Tseed, rank=1)
    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.float32, allowed=dtypes.FLOATS)
    output = output("dtype")


class StatelessRandomUniform(SeededFloats):
    """RandomUniform, as a function of `seed`."""

    draw = distributions.UniformFloats


class StatelessRandomNormal(SeededFloats):
    """RandomStandardNormal, as a function of `seed`."""

    draw = distributions.NormalFloats


class StatelessTruncatedNormal(SeededFloats):
    """TruncatedNormal, as a function of `seed`."""

    draw = distributions.TruncatedFloats


class StatelessRandomUniformInt(Seeded):
    """RandomUniformInt, as a function of `seed`."""

    shape: Input = port(TypeVariable("T", dtypes.INDICES), rank=1, static=True)
    seed: Input = port(Tseed, rank=1)
    minval: Input = port(TypeVariable("dtype", dtypes.INDICES), rank=0)
    maxval: Input = port("dtype", rank=0)
    output = output("dtype")

    draw = distributions.BoundedIntegers


class StatelessRandomUniformFullInt(Seeded):
    """Integers from the whole range of `dtype`, as a function of `seed`."""

    shape: Input = port(index_type("T"), rank=1, static=True)
    seed: Input = port(TypeVariable("Tseed", WHOLE_WORDS, np.int64), rank=1)
    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.uint64, allowed=WHOLE_WORDS)
    output = output("dtype")

    draw = distributions.AnyIntegers


class StatelessMultinomial(Seeded):
    """Multinomial, as a function of `seed`."""

    logits: Input = port(TypeVariable("T", dtypes.FLOATS), rank=2)
    num_samples: Input = port(np.int32, rank=0, static=True)
    seed: Input = port(Tseed, rank=1)
    _: KW_ONLY
    output_dtype: DTypeAttr = attr(default=np.int64, allowed=dtypes.INDICES)
    output = output("output_dtype")

    draw = distributions.CategoricalDraw
