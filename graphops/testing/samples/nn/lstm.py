"""Samples of the LSTM ops."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


def lstm_inputs(draw: Draw, *sizes: int, dtype: str = "float32") -> dict[str, Any]:
    """Return the inputs for the sizes `[steps,] batch, inputs, cells`. Larger weights would amplify rounding."""
    *steps, batch, inputs, cells = sizes
    shapes = {"x": (*steps, batch, inputs), "cs_prev": (batch, cells), "h_prev": (batch, cells)}
    shapes |= {"wci": (cells,), "wcf": (cells,), "wco": (cells,), "b": (4 * cells,)}
    arrays = {name: draw.array(*shape, dtype=dtype) for name, shape in shapes.items()}
    w = draw.array(inputs + cells, 4 * cells, dtype=dtype, scale=(inputs + cells + 1) ** -0.5)
    return arrays | {"w": w} | ({"seq_len_max": steps[0]} if steps else {})


@samples_for(ops.BlockLSTMV2, ops.BlockLSTM, ops.LSTMBlockCell)
def lstm(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(batch: int, inputs: int, cells: int, dtype: str = "float32", **attrs: Any) -> Sample:
        steps = [] if op is ops.LSTMBlockCell else [draw.size(2, 4)]
        return Sample(**lstm_inputs(draw, *steps, batch, inputs, cells, dtype=dtype), **attrs)

    yield sample(draw.size(), draw.size(), 19)
    yield sample(7, 5, 3, use_peephole=True, cell_clip=-1.0)
    yield sample(1, 3, 4, "float64", use_peephole=True, cell_clip=0.6).unlike_tensorflow("it lacks float64")
    yield sample(2, 1, 17, use_peephole=True, cell_clip=0.6)
    yield sample(2, 3, 4, "float16", cell_clip=0.6)
    if op is not ops.BlockLSTMV2:
        yield sample(2, 3, 2, forget_bias=-0.5, cell_clip=0.6)

    special = sample(3, 2, 4, cell_clip=0.6)
    special.arguments["x"][..., 0] = [np.nan, np.inf, -1e30]
    yield special

    valid = sample(2, 3, 4)
    for name, shape in {"w": (8, 16), "b": (12,), "h_prev": (3, 4), "x": (3,)}.items():
        yield valid.with_arguments(**{name: draw.array(*shape)}).raises()
    unused = valid.with_arguments(wcf=draw.array(3)).raises()
    yield unused.unlike_tensorflow("it does not check this op's peepholes") if op is ops.LSTMBlockCell else unused


@samples_for(ops.BlockLSTMV2, ops.BlockLSTM)
def sequence_length(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    whole = Sample(**lstm_inputs(draw, 5, 2, 3, 4), use_peephole=True)
    for length in (0, 3):
        yield whole.with_arguments(seq_len_max=length).unlike_tensorflow(
            "it leaves the gates uninitialised from seq_len_max on", "i", "f", "o", "ci", "co"
        )
    for length in (-1, 6):
        yield whole.with_arguments(seq_len_max=length).raises()
