"""Samples of the Fourier transforms."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import ops
from ops_registry.signal.fourier import ComplexTransform, FromReal, RealTransform


@samples_for(ops.FFT, ops.FFT2D, ops.FFT3D, ops.IFFT, ops.IFFT2D, ops.IFFT3D)
def complex_transform(op: type[ComplexTransform], draw: Draw) -> Iterator[Sample]:
    for dtype in ("complex64", "complex128"):
        yield Sample(input=draw.array(2, draw.size(), 3, 8, dtype=dtype))
    for sizes in ((2, 3, 17), (1, 1, 1), (2, 3, 0)):
        yield Sample(input=draw.array(*sizes[-op.axis_count :], dtype="complex64"))
    yield Sample(input=draw.array(*[4] * (op.axis_count - 1), dtype="complex64")).raises()


@samples_for(ops.RFFT, ops.RFFT2D, ops.RFFT3D, ops.IRFFT, ops.IRFFT2D, ops.IRFFT3D)
def real_transform(op: type[RealTransform], draw: Draw) -> Iterator[Sample]:
    forward = issubclass(op, FromReal)

    def sample(shape: tuple[int, ...], *lengths: int, real: str = "float32", whole: str = "complex64") -> Sample:
        given, wanted = (real, {"Tcomplex": whole}) if forward else (whole, {"Treal": real})
        return Sample(input=draw.array(*shape, dtype=given), fft_length=lengths[-op.axis_count :], **wanted)

    for length in (8, 7, 1):
        yield sample((draw.size(), 2, 3, length if forward else length // 2 + 1), 2, 3, length)
    yield sample((2, 3, 70), 2, 3, 64)
    yield sample((4, 5, 13), 3, 4, 10)
    yield sample((4, 5, 13), 4, 3, 11, real="float64", whole="complex128")
    yield sample((0, 2, 3, 8), 2, 3, 8)
    yield sample((2, 3, 0), 2, 3, 8).unlike_tensorflow("it returns uninitialised memory")
    yield sample((2, 3, 4), 2, 3, 0).unlike_tensorflow("it aborts the process")
    yield sample((2, 3, 4), 2, 3, 8).raises()
    yield sample((2, 3, 4), 2, 3, -1).raises()
    yield sample((2, 3, 4), 2, 3, 4, real="float64").raises()
    yield sample((2, 3, 4), 2, 3, 4).with_arguments(fft_length=[1, 1, 1, 1]).raises()
