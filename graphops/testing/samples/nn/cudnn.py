"""Samples of cuDNN's recurrent ops."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, UnimplementedError, ops

STEPS, BATCH, INPUTS = 5, 3, 7


def network(
    op: type[Operation], draw: Draw, mode: str, layers: int = 1, units: int = 2, dtype: str = "float32", **attrs: Any
) -> Sample:
    directions = 2 if attrs.get("direction") == "bidirectional" else 1
    widths = [INPUTS] + [directions * units] * (layers - 1)
    size = sum(directions * (4 if mode == "lstm" else 3) * units * (width + units + 2) for width in widths)

    def batched(count: int, width: int) -> Any:
        return draw.array(*((count, BATCH) if attrs.get("time_major", True) else (BATCH, count)), width, dtype=dtype)

    if op is ops.CudnnRNNV3:
        attrs["sequence_lengths"] = draw.rng.permutation(np.array([0, draw.size(1, STEPS - 1), STEPS], np.int32))
    return Sample(
        input=batched(STEPS, INPUTS),
        input_h=batched(layers * directions, units),
        input_c=batched(layers * directions, units) if mode == "lstm" else np.zeros((), dtype),
        params=draw.array(size, dtype=dtype, scale=0.3),
        rnn_mode=mode,
        **attrs,
    ).unlike_tensorflow("it has no CPU kernel")


@samples_for(ops.CudnnRNN, ops.CudnnRNNV2, ops.CudnnRNNV3)
def every_version(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield network(op, draw, "gru", units=19)
    yield (valid := network(op, draw, "lstm", units=19, dropout=0.5))
    yield valid.with_arguments(params=valid.arguments["params"][1:]).raises()


@samples_for(ops.CudnnRNN)
def layers_and_modes(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield network(op, draw, "lstm", layers=2, direction="bidirectional", dropout=0.5, is_training=False)
    yield network(op, draw, "lstm", dtype="float64")
    yield network(op, draw, "gru", dtype="float16")
    valid = network(op, draw, "lstm")
    yield valid.with_arguments(input_c=draw.array(1, 1, 2)).raises()
    yield valid.with_arguments(input=draw.array(STEPS, 1, INPUTS)).raises()
    yield valid.with_arguments(direction="bidirectional").raises()
    yield valid.with_arguments(rnn_mode="rnn_tanh").raises(UnimplementedError)
    yield valid.with_arguments(input_mode="skip_input").raises(UnimplementedError)
    yield network(op, draw, "lstm", layers=2, dropout=0.5).raises(UnimplementedError)


@samples_for(ops.CudnnRNNV3)
def lengths_and_layouts(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield network(op, draw, "gru", layers=2, direction="bidirectional", time_major=False)
    yield (valid := network(op, draw, "lstm", time_major=False))
    padded = valid.arguments["input"].copy()
    padded[np.arange(STEPS) >= valid.arguments["sequence_lengths"][:, None]] = np.nan
    yield valid.with_arguments(input=padded)
    for lengths in ([1, STEPS + 1, 1], [1, -1, 1], [1]):
        yield valid.with_arguments(sequence_lengths=np.array(lengths, np.int32)).raises()
    yield valid.with_arguments(num_proj=1).raises(UnimplementedError)
