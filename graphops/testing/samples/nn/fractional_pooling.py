"""Samples of fractional pooling."""

from collections.abc import Iterator

from graphops.testing.samples.nn.pooling_argmax import outputs_of
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.FractionalMaxPool, ops.FractionalAvgPool, ops.FractionalMaxPoolGrad, ops.FractionalAvgPoolGrad)
def fractional(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(dtype: str, overlapping: bool, pseudo_random: bool) -> Sample:
        images = draw.array(2, 11, 13, 2, dtype=dtype)
        attrs = {"pooling_ratio": [1, 1.44, 2.3, 1], "deterministic": True, "seed": draw.size(1, 99), "seed2": 5}
        attrs |= {"overlapping": overlapping, "pseudo_random": pseudo_random}
        if hasattr(op, "value"):
            return Sample(value=images, **attrs)
        pooled, rows, columns = outputs_of(ops.FractionalMaxPool, images, **attrs)
        grad = draw.array(*pooled.shape, dtype=dtype)
        shared = Sample(
            out_backprop=grad, row_pooling_sequence=rows, col_pooling_sequence=columns, overlapping=overlapping
        )
        if op is ops.FractionalAvgPoolGrad:
            return shared.with_arguments(orig_input_tensor_shape=images.shape)
        return shared.with_arguments(orig_input=images, orig_output=pooled)

    yield (plain := sample("float32", False, False))
    yield sample("float64", True, True)
    if hasattr(op, "value"):
        yield sample("int32", True, False)
        yield plain.with_arguments(pooling_ratio=[1, 0.5, 2, 1]).raises()
        yield plain.with_arguments(pooling_ratio=[1, 12, 2, 1]).raises()
        yield plain.with_arguments(deterministic=False).raises()
    else:
        rows = plain.arguments["row_pooling_sequence"]
        for bad in (rows[1:], rows[::-1], rows + 1):
            yield plain.with_arguments(row_pooling_sequence=bad).raises().unlike_tensorflow("it does not check")
