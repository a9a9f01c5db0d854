"""Samples of the audio front end."""

import struct
from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


def _chunk(name: bytes, body: bytes, claimed: int | None = None) -> bytes:
    return name + struct.pack("<I", len(body) if claimed is None else claimed) + body


def _format(channels: int = 2, encoding: int = 1, bits: int = 16, extension: bytes = b"") -> bytes:
    frame = channels * bits // 8
    return _chunk(b"fmt ", struct.pack("<HHIIHH", encoding, channels, 16000, 16000 * frame, frame, bits) + extension)


def _wav(*chunks: bytes) -> Sample:
    return Sample(contents=np.array(_chunk(b"RIFF", b"".join([b"WAVE", *chunks])), object))


@samples_for(ops.DecodeWav)
def decode_wav(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    samples = struct.pack("<2h", -(2**15), 2**15 - 1) + draw.rng.bytes(20)
    data, tags = _chunk(b"data", samples), _chunk(b"LIST", b"INFO" + _chunk(b"ISFT", b"an editor\0"))
    plain = _wav(_format(), data)
    yield plain
    yield _wav(_format(1), _chunk(b"data", b""))
    for channels, length in ((1, 4), (5, 9), (0, 0)):
        yield plain.with_arguments(desired_channels=channels, desired_samples=length)
    yield _wav(_chunk(b"JUNK", bytes(28)), _chunk(b"bext", bytes(602)), _format(3), tags, data, _chunk(b"id3 ", b"ID3"))
    yield _wav(_format(1, extension=bytes(2)), _chunk(b"fact", bytes(4)), data, _chunk(b"LIST", b"cut", claimed=90))

    yield plain.with_arguments(desired_samples=-2).raises()
    for contents in (b"", b"ID3" + bytes(60), plain.arguments["contents"].item()[:30]):
        yield Sample(contents=np.array(contents, object)).raises()
    for unreadable in (_format(0), _format(bits=8), _format(encoding=3, bits=32), _format(extension=bytes(24))):
        yield _wav(unreadable, data).raises()
    for claimed in (len(samples) + 4, 2**31 - 4, 2**32 - 1):
        yield _wav(_format(), _chunk(b"data", samples, claimed)).raises()
    for chunks in ([_format()], [_format(), data, data], [tags, _format(), data], [_format(5), data]):
        yield _wav(*chunks).raises()


@samples_for(ops.AudioSpectrogram)
def audio_spectrogram(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    typical = Sample(input=draw.array(draw.size(90, 120), 2), window_size=20, stride=7)
    yield typical
    yield typical.with_arguments(window_size=16, stride=23, magnitude_squared=True)
    yield typical.with_arguments(window_size=2, stride=1)
    for length in (19, 20):
        yield typical.with_arguments(input=draw.array(length, 1))
    yield Sample(input=draw.within(-1, 1, 16000, 1), window_size=640, stride=160, magnitude_squared=True)
    yield typical.with_arguments(window_size=1).raises()
    yield typical.with_arguments(stride=0).raises()
    yield typical.with_arguments(input=draw.array(50)).raises()


@samples_for(ops.Mfcc)
def mfcc(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    typical = Sample(spectrogram=draw.within(0, 9, 2, draw.size(), 257), sample_rate=16000)
    yield typical
    yield typical.with_arguments(sample_rate=8000, lower_frequency_limit=0, dct_coefficient_count=40)
    yield typical.with_arguments(sample_rate=44100, upper_frequency_limit=7600.5, filterbank_channel_count=23)
    yield typical.with_arguments(sample_rate=6000)
    yield typical.with_arguments(spectrogram=draw.within(0, 9, 1, 3, 17))  # Some filters hold no bin.
    yield typical.with_arguments(spectrogram=np.zeros((1, 2, 129), np.float32))
    yield typical.with_arguments(spectrogram=draw.within(0, 9, 1, 3, 1)).raises()
    yield typical.with_arguments(sample_rate=0).raises()
    yield typical.with_arguments(dct_coefficient_count=41).raises()
    yield typical.with_arguments(lower_frequency_limit=4000).raises()
