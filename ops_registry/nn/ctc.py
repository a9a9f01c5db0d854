"""Decoding the outputs of models trained with connectionist temporal classification."""

from dataclasses import KW_ONLY
from itertools import groupby

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible

__all__ = ["CTCGreedyDecoder"]

T = TypeVariable("T", dtypes.FLOATS - dtypes.HALVES, np.float32)


class GreedyDecoding(Operation, registered=False):
    """The inputs, attrs and shape checks of greedy CTC decoding."""

    inputs: Input = port(T, rank=3)
    sequence_length: Input = port(np.int32, rank=1)
    _: KW_ONLY
    merge_repeated: bool = False
    blank_index: int = -1

    def checked_batch(self, inputs: Spec, sequence_length: Spec) -> shapes.Size:
        steps, batch, classes = inputs.dims
        if steps == 0:
            raise InvalidArgumentError("inputs must have at least one step")
        if classes is not None:
            shapes.axis_of(self.blank_index, classes, "blank_index")
        return shapes.merge_size("the batch sizes of inputs and sequence_length", batch, sequence_length.size)


class CTCGreedyDecoder(GreedyDecoding):
    """Greedy (best path) decoding for connectionist temporal classification (`tf.nn.ctc_greedy_decoder`).

    `inputs` is `[steps, batch, classes]`, of which row `b` uses its first `sequence_length[b]` steps. The decoder takes
    the class with the highest score at each step, collapses each run of one class if `merge_repeated` is set, and then
    drops the class `blank_index`, which counts from the end if it is negative.

    The first three outputs are the labels as a sparse `[batch, longest]` tensor. `log_probability` is `[batch, 1]`:
    minus the sum of the chosen scores.
    """

    decoded_indices = output(np.int64)
    decoded_values = output(np.int64)
    decoded_shape = output(np.int64)
    log_probability = output(T)

    def infer(self, inputs: Spec, sequence_length: Spec) -> tuple[Dims, ...]:
        return (None, 2), (None,), (2,), (self.checked_batch(inputs, sequence_length), 1)

    def reference(self, inputs: Array, sequence_length: Array) -> tuple[Array, ...]:
        steps, batch, classes = inputs.shape
        if (sequence_length > steps).any():
            raise InvalidArgumentError(f"sequence_length holds {sequence_length.max()}, but there are {steps} steps")
        decoded, costs = [], np.zeros((batch, 1))
        for row, length in enumerate(sequence_length):
            scores = precise(inputs[: max(length, 0), row])
            # Python's `max` passes over a NaN unless it comes first, as TensorFlow does.
            path = [max(range(classes), key=step.__getitem__) for step in interruptible(scores)]
            costs[row] -= scores[range(len(path)), path].sum()
            labels = [label for label, _ in groupby(path)] if self.merge_repeated else path
            decoded.append([label for label in labels if label != self.blank_index % classes])
        indices = [(row, column) for row, labels in enumerate(decoded) for column in range(len(labels))]
        values = [label for labels in decoded for label in labels]
        longest = max(map(len, decoded), default=0)
        return np.array(indices).reshape(-1, 2), np.array(values), np.array([batch, longest]), costs

    def gradient(self, indices: None, values: None, shape: None, log_probability: Tensor) -> Gradients:
        sizes = ops.Shape(self.inputs).output
        counted = ops.ExpandDims(ops.Range(0, sizes[0], 1), 1) < self.sequence_length
        path = ops.SelectV2(counted, ops.ArgMax(self.inputs, 2, output_type=np.int32), -1)
        on, off = (np.array(value, self.inputs.dtype) for value in (-1, 0))
        return {"inputs": ops.OneHot(path, sizes[2], on, off) * log_probability}
