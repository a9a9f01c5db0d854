"""Samples of the ops that work on each string."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_TEXTS = [[b"", b" \t\x0bMixed Case\r\n", b"A\0 \0"], ["Straße İ ǅ", "\u00a0ΨΔΣ ﬁ", "日本語 😀"]]


@samples_for(ops.StringLower, ops.StringUpper, ops.StringStrip, ops.StringLength)
def any_text(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=_TEXTS)
    yield Sample(input=b" \xffOne\x1c ")


@samples_for(ops.StringLower, ops.StringUpper)
def case(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=_TEXTS[1], encoding="utf-8")
    yield Sample(input=b"a\0B", encoding="utf-8").unlike_tensorflow("it drops what follows a NUL")
    yield Sample(input=[b"a\xffB", b"\xe6\x97"], encoding="utf-8")
    yield Sample(input=_TEXTS, encoding="utf-16").raises()


@samples_for(ops.StringLength)
def length(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=_TEXTS, unit="UTF8_CHAR")
    yield Sample(input=[b"\x80a\xff", b"\xe6\x97"], unit="UTF8_CHAR")


@samples_for(ops.StringToHashBucketFast)
def hash_bucket(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=[draw.rng.bytes(length) for length in (*range(260), 5000)], num_buckets=2**63 - 1)
    yield Sample(input=_TEXTS, num_buckets=10)
    yield Sample(input=b"one", num_buckets=1000)
    yield Sample(input=b"one", num_buckets=0).raises()


@samples_for(ops.AsString)
def as_string(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float16", "int8", "uint32", "bool", "complex64", "string"):
        yield Sample(input=draw.array(2, 3, dtype=dtype))
    floats = np.array([0, -0.0, 2.5, -1e-7, 123456789, 1e30, np.inf, -np.inf, np.nan, -np.nan])
    yield Sample(input=floats, precision=0)
    yield Sample(input=floats, scientific=True, precision=3, width=12, fill="-")
    yield Sample(input=floats, shortest=True, width=9, fill="0")
    yield Sample(input=np.array([-(2**63), -4, 0, 7], np.int64), width=4, fill="0")
    yield Sample(input=np.uint64(2**64 - 1), fill="+")
    yield Sample(input=[True, False], width=7)
    yield Sample(input=[b"ab", b"abcdef"], width=4)
    yield Sample(input=3, precision=2).raises()
    yield Sample(input=3.0, scientific=True, shortest=True).raises()
    yield Sample(input=3, width=4, fill="x").raises()


@samples_for(ops.StringToNumber)
def to_number(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    floats = ["1", " -2.5e3\n", "+.5", "7.", "1e60", "1e999", "1e-999", "-inf", "Infinity", "nan", "0x1F", "-0"]
    yield Sample(string_tensor=floats)
    yield Sample(string_tensor=floats, out_type="float64")
    yield Sample(string_tensor=[["-2147483648", " 007 "], ["+5", "0"]], out_type="int32")
    yield Sample(string_tensor="18446744073709551615", out_type="uint64")
    for text in ("", "1 2", "1_0", "1f"):
        yield Sample(string_tensor=text).raises()
    for text in ("", "1.0", "0x10", "2147483648"):
        yield Sample(string_tensor=text, out_type="int32").raises()
    yield Sample(string_tensor="-1", out_type="uint32").raises()
