"""Samples of Einsum."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_ACCEPTED: dict[str, list[tuple[int, ...]]] = {
    "abc,cde->abde": [(2, 3, 4), (4, 2, 5)],
    "aecd,abcd->acbe": [(2, 5, 3, 4), (2, 6, 3, 4)],
    "...ij,...jk->...ik": [(2, 1, 3, 4), (5, 4, 2)],
    "...i,ij->...j": [(2, 3, 4), (4, 5)],
    "i...j,j...->...i": [(2, 3, 4), (4, 5, 1)],
    "bi,bi->b": [(3, 19), (3, 19)],
    "i,j->ji": [(3,), (4,)],
    ",i->i": [(), (4,)],
    "iaij,jb->ii": [(3, 2, 3, 4), (4, 5)],
    "ii->": [(4, 4)],
    "a...bc->c...a": [(2, 3, 4, 5)],
    "...i->i": [(3,)],
}
_REFUSED: dict[str, list[tuple[int, ...]]] = {
    "ij,jk->ik": [(2, 1), (3, 2)],
    "ijk,jk->i": [(2, 3, 4), (4, 3)],
    "ii->i": [(2, 3)],
    "ij->i": [(2, 3, 4)],
    "...i->i": [(2, 3)],
    "...,...->...": [(2,), (3,)],
    "i,i->": [(2,)],
    "ij": [(2, 3)],
}


@samples_for(ops.Einsum)
def einsum(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def sample(equation: str, shapes: list[tuple[int, ...]], dtype: str = "float32") -> Sample:
        return Sample(inputs=[draw.array(*shape, dtype=dtype, scale=0.5) for shape in shapes], equation=equation)

    for equation, shapes in _ACCEPTED.items():
        yield sample(equation, shapes)
    for dtype in ("float64", "float16", "int32", "complex64"):
        yield sample("bij,kj->kbi", [(2, 3, 4), (5, 4)], dtype)
    for equation, shapes in _REFUSED.items():
        yield sample(equation, shapes).raises()
    yield sample("i->j", [(3,)]).raises().unlike_tensorflow("its kernel passes over a label that no input has")
