"""Reading WAV files from untrusted bytes. The files that are accepted are those that TensorFlow accepts."""

import struct
from typing import Any

import numpy as np

from ops_registry.core import Array, InvalidArgumentError
from ops_registry.core.limits.deadline import check_deadline

_PCM = 1
_LEADING_CHUNKS = frozenset({b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml"})
_MAX_CHUNK_BYTES = 2**31 - 1


class _Reader:
    """A position in a file. Chunks follow each other directly: TensorFlow knows of no padding to even sizes."""

    def __init__(self, contents: bytes) -> None:
        self.rest = memoryview(contents)

    def take(self, size: int, what: str) -> memoryview:
        if size > len(self.rest):
            raise InvalidArgumentError(f"the WAV file ends within {what}: {len(self.rest)} of {size} bytes are there")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def unpack(self, layout: str, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout), what))

    def chunk_header(self) -> tuple[bytes, int]:
        check_deadline()
        name, size = self.unpack("<4sI", "the header of a chunk")
        if size > _MAX_CHUNK_BYTES:
            raise InvalidArgumentError(f"the WAV chunk {name!r} claims {size} bytes, which is above the limit")
        return name, size

    def skip(self, size: int) -> None:
        self.rest = self.rest[size:]


def read_wav(contents: bytes) -> tuple[Array, int]:
    """Return the 16-bit samples, with a column for each channel, and the sample rate."""
    reader = _Reader(contents)
    if reader.unpack("<4s4x4s", "its header") != (b"RIFF", b"WAVE"):
        raise InvalidArgumentError(f"this is not a WAV file: it starts with {contents[:12]!r}")
    channels, rate = _read_format(reader)
    data = None
    while reader.rest:
        name, size = reader.chunk_header()
        if name != b"data":
            reader.skip(size)
        elif data is None:
            data = reader.take(size - size % (2 * channels), "its samples")
        else:
            raise InvalidArgumentError("the WAV file has more than one data chunk")
    if data is None:
        raise InvalidArgumentError("the WAV file has no data chunk")
    return np.frombuffer(data, "<i2").reshape(-1, channels), rate


def _read_format(reader: _Reader) -> tuple[int, int]:
    """Read up to the end of the format chunk, and return the number of channels and the sample rate."""
    name, size = reader.chunk_header()
    while name in _LEADING_CHUNKS:
        reader.skip(size)
        name, size = reader.chunk_header()
    if name != b"fmt ":
        raise InvalidArgumentError(f"the WAV file has a chunk {name!r} where its format should be")
    encoding, channels, rate, second_bytes, frame_bytes, bits = reader.unpack("<HHIIHH", "its format")
    if (encoding, bits) != (_PCM, 16):
        raise InvalidArgumentError(f"the WAV file must be 16-bit PCM, but has {bits} bits in encoding {encoding:#x}")
    if size not in (16, 18):
        raise InvalidArgumentError(f"the format of the WAV file must take 16 or 18 bytes, not {size}")
    if not channels or (frame_bytes, second_bytes) != (2 * channels, 2 * channels * rate):
        raise InvalidArgumentError(
            f"the WAV file claims {frame_bytes} bytes a frame and {second_bytes} a second,"
            f" for {channels} channels at {rate} Hz"
        )
    reader.skip(size - 16)
    return channels, rate
