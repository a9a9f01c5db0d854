"""Random ops that keep a stream, which is TensorFlow's, so that seeded graphs agree."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.shaping import as_int64, sizes_of
from ops_registry.core import Array, DTypeAttr, Input, TensorLike, TypeVariable, attr, dtypes, output, port
from ops_registry.random import distributions, philox

__all__ = [
    "Multinomial",
    "RandomShuffle",
    "RandomStandardNormal",
    "RandomUniform",
    "RandomUniformInt",
    "TruncatedNormal",
]

_WORDS_PER_NUMBER = 1024  # by which TensorFlow moves a stream on, however few it has used


class Random(distributions.RandomOp, registered=False):
    """An op that draws from a stream of its own, which each Session starts anew. `reference` is the first draw.

    If `seed` and `seed2` are both zero, the stream is seeded by the operating system.
    """

    _: KW_ONLY
    seed: int = 0
    seed2: int = 0

    stateful = True

    def new_stream(self, *inputs: Array) -> Array:
        return philox.seeded_stream(self.seed, self.seed2) if self.seed or self.seed2 else philox.unseeded_stream()

    def reserved(self) -> tuple[TensorLike, int]:
        """Build a shape, and return it with the words for each element by which a run moves the stream on."""
        return self.input_tensors[0], _WORDS_PER_NUMBER


class RandomFloats(Random, registered=False):
    shape: Input = port(TypeVariable("T", dtypes.INDICES), rank=1, static=True)
    _: KW_ONLY
    dtype: DTypeAttr = attr(allowed=dtypes.FLOATS)
    output = output("dtype")


class RandomUniform(RandomFloats):
    """Numbers drawn uniformly from [0, 1)."""

    draw = distributions.UniformFloats


class RandomStandardNormal(RandomFloats):
    """Numbers of mean 0 and variance 1, drawn in pairs by the Box-Muller transform."""

    draw = distributions.NormalFloats


class TruncatedNormal(RandomFloats):
    """Standard normal numbers that lie between -2 and 2."""

    draw = distributions.TruncatedFloats


class RandomUniformInt(Random):
    """Integers drawn from `[minval, maxval)`, as remainders: a range near the dtype's own is slightly biased."""

    shape: Input = port(TypeVariable("T", dtypes.INDICES), rank=1, static=True)
    minval: Input = port(TypeVariable("Tout", dtypes.INDICES), rank=0)
    maxval: Input = port("Tout", rank=0)
    output = output("Tout")

    draw = distributions.BoundedIntegers


class RandomShuffle(Random):
    """`value` with its first axis in a random order."""

    value: Input = port(TypeVariable("T"))
    output = output("T")

    draw = distributions.ShuffleDraw
    no_gradient = "it prepares data, and TensorFlow defines none either"

    def reserved(self) -> tuple[TensorLike, int]:
        rows = ops.Minimum(ops.Prod(sizes_of(self.value)[:1], 0), ops.Size(self.value, out_type=np.int64))
        return [ops.Maximum(rows - 1, 0)], 1


class Multinomial(Random):
    """For each row of `logits`, `num_samples` classes, drawn with the probabilities of its softmax."""

    logits: Input = port(TypeVariable("T", dtypes.FLOATS), rank=2)
    num_samples: Input = port(np.int32, rank=0, static=True)
    _: KW_ONLY
    output_dtype: DTypeAttr = attr(default=np.int64, allowed=dtypes.INDICES)
    output = output("output_dtype")

    draw = distributions.CategoricalDraw

    def reserved(self) -> tuple[TensorLike, int]:
        fours = (as_int64(self.num_samples) + 3) // 4
        return [sizes_of(self.logits)[0], fours], 8 * _WORDS_PER_NUMBER  # It draws doubles, whatever the logits are.
