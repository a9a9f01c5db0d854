"""Random numbers, from the same Philox streams as TensorFlow's, so that seeded graphs agree."""

import secrets
from dataclasses import KW_ONLY
from math import prod

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    Operation,
    Spec,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.core.dtypes import DType

__all__ = ["RandomStandardNormal", "RandomUniform", "StatelessRandomUniform", "TruncatedNormal"]

MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}
SCRAMBLING_KEY = 0x02461E29_3EC8F720  # under which a stateless op's seed becomes its stream
_SMALLEST_FRACTION = 1e-7  # whose logarithm a normal draw takes, so none is beyond 5.68


class Random(Operation, registered=False):
    """An op that draws from a stream of its own, which each Session starts anew.

    If `seed` and `seed2` are both zero, the stream is seeded by the operating system.
    """

    _: KW_ONLY
    seed: int = 0
    seed2: int = 0

    stateful = True

    def new_stream(self) -> Array:
        """Return the state of a stream: its key, then the high and the low half of its counter."""
        seeds = (self.seed, self.seed2) if self.seed or self.seed2 else (secrets.randbits(64), secrets.randbits(64))
        return np.array([*(seed % 2**64 for seed in seeds), 0], np.uint64)


def philox_words(stream: Array, count: int) -> Array:
    """Return the next `count` 32-bit words of a stream, by Philox-4x32-10 (Salmon et al., 2011)."""
    low = 0xFFFFFFFF
    key, high, first = stream.tolist()
    keys = [key & low, key >> 32]
    blocks = np.arange(-(-count // 4), dtype=np.uint64) + first
    words = [blocks & low, blocks >> 32, np.full_like(blocks, high & low), np.full_like(blocks, high >> 32)]
    for _ in range(10):
        even, odd = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [(odd >> 32) ^ words[1] ^ keys[0], odd & low, (even >> 32) ^ words[3] ^ keys[1], even & low]
        keys = [(keys[0] + 0x9E3779B9) & low, (keys[1] + 0xBB67AE85) & low]
    return np.stack(words, 1).ravel()[:count]


def _fractions(stream: Array, count: int, bits: int) -> Array:
    words = philox_words(stream, count * (2 if bits > 32 else 1))
    if bits > 32:
        words = words[0::2] << 32 | words[1::2]
    return np.asarray(words % 2**bits / 2**bits)


def _normals(fractions: Array) -> Array:
    first, second = fractions.reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log(np.maximum(first, _SMALLEST_FRACTION))), 2 * np.pi * second
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1).ravel()


class RandomFloats(Random, registered=False):
    """An op that fills a shape with floats, which it makes from uniform fractions. `reference` is the first draw."""

    shape: Input = port(TypeVariable("T", dtypes.INDICES), rank=1, static=True)
    _: KW_ONLY
    dtype: DTypeAttr = attr(allowed=dtypes.FLOATS)
    output = output("dtype")

    @classmethod
    def fraction_bits(cls, dtype: DType) -> int:
        return MANTISSA_BITS[dtype.name]

    def infer(self, shape: Spec) -> Dims:
        return shape.sizes

    def _fractions(self, count: int) -> Array:
        return _fractions(self.new_stream(), count, self.fraction_bits(self.dtype))


class RandomUniform(RandomFloats):
    """Numbers drawn uniformly from [0, 1)."""

    def reference(self, shape: Array) -> Array:
        return self._fractions(prod(shape.tolist())).reshape(shape)


class RandomStandardNormal(RandomFloats):
    """Numbers of mean 0 and variance 1, drawn in pairs by the Box-Muller transform."""

    @classmethod
    def fraction_bits(cls, dtype: DType) -> int:
        """The half types are rounded from float32."""
        return max(super().fraction_bits(dtype), MANTISSA_BITS["float32"])

    def reference(self, shape: Array) -> Array:
        count = prod(shape.tolist())
        return _normals(self._fractions(count + count % 2))[:count].reshape(shape)


class TruncatedNormal(RandomStandardNormal):
    """The numbers of RandomStandardNormal that lie between -2 and 2.

    Each four, or two in float64, start at their own place in the stream, 64 blocks a number apart.
    """

    def reference(self, shape: Array) -> Array:
        count, bits, stream = prod(shape.tolist()), self.fraction_bits(self.dtype), self.new_stream()
        group, numbers = 2 if bits > 32 else 4, np.empty(count + 3)
        for start in range(0, count, group):
            stream[2] = 64 * start
            candidates = _normals(_fractions(stream, 128, bits))
            numbers[start : start + group] = candidates[abs(candidates) < 2][:group]
        return numbers[:count].reshape(shape)


class StatelessRandomUniform(Operation):
    """Numbers spread uniformly over [0, 1), which are a pure function of the two integers in `seed`."""

    shape: Input = port(TypeVariable("T", dtypes.INDICES, np.int32), rank=1, static=True)
    seed: Input = port(TypeVariable("Tseed", dtypes.INDICES, np.int64), rank=1)
    _: KW_ONLY
    dtype: DTypeAttr = attr(default=np.float32, allowed=dtypes.FLOATS)
    output = output("dtype")

    def infer(self, shape: Spec, seed: Spec) -> Dims:
        shapes.merge_size("2 and the length of seed", 2, seed.dims[0])
        return shape.sizes

    def reference(self, shape: Array, seed: Array) -> Array:
        low, high = (number % 2**64 for number in seed.tolist())
        words = philox_words(np.array([SCRAMBLING_KEY, high, low], np.uint64), 4)
        stream = np.append(words[1::2] << 32 | words[0::2], np.uint64(0))
        return _fractions(stream, prod(shape.tolist()), MANTISSA_BITS[self.dtype.name]).reshape(shape)
