"""Samples of the GRU."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.GRUBlockCell)
def gru(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(batch: int, inputs: int, cells: int, dtype: str = "float32") -> Sample:
        shapes = {"x": (batch, inputs), "h_prev": (batch, cells), "b_ru": (2 * cells,), "b_c": (cells,)}
        shapes |= {"w_ru": (inputs + cells, 2 * cells), "w_c": (inputs + cells, cells)}
        return Sample(**{name: draw.array(*shape, dtype=dtype, scale=0.5) for name, shape in shapes.items()})

    yield sample(draw.size(), draw.size(), 19)
    for dtype in ("float64", "float16"):
        yield sample(1, 3, 2, dtype).unlike_tensorflow("it has only float32")
    yield (valid := sample(2, 3, 4))
    for name, shape in {"h_prev": (1, 4), "w_ru": (8, 8), "w_c": (7, 1), "b_ru": (4,), "b_c": (1,)}.items():
        yield valid.with_arguments(**{name: draw.array(*shape)}).raises()
