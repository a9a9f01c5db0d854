"""Messages in files, binary or text."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError, EncodeError

from graphops.formats.messages import Message, message_class, pool
from ops_registry import DataLossError, NotFoundError, ResourceExhaustedError

_MAX_BYTES = 2**31 - 1  # protobuf's limit


def read_message(file: Path, kinds: Mapping[str, Callable[[Message], bool]]) -> Message:
    """Return a file's contents as the first of the named message types whose test accepts it.

    Only the contents can tell: text is often saved as `.pb`, and almost any bytes parse as some message.
    """
    if not file.exists():
        raise NotFoundError(f"there is no file {file}")
    expected = " or a ".join(sorted(kinds))
    if file.stat().st_size > _MAX_BYTES:
        raise DataLossError(f"{file} is not a {expected}: it is larger than 2 GiB")
    data = file.read_bytes()
    for name, accepts in kinds.items():
        with suppress(DecodeError):
            if accepts(message := message_class(name).FromString(data)):
                return message
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataLossError(f"{file} is not a {expected}, or it is cut short or damaged") from None
    problems = []
    for name, accepts in kinds.items():
        try:
            if accepts(message := text_format.Parse(text, message_class(name)(), descriptor_pool=pool)):
                return message
            problems.append("it holds no nodes")
        except (text_format.ParseError, RecursionError) as error:
            problems.append(repr(str(error)[:200]))
    raise DataLossError(f"{file} is not a {expected}, in binary or in text: {problems[0]}")


def as_binary(message: Message) -> bytes:
    with suppress(EncodeError):
        data: bytes = message.SerializeToString(deterministic=True)
        if len(data) <= _MAX_BYTES:
            return data
    raise ResourceExhaustedError("the graph is larger than the 2 GiB that a GraphDef can hold")


def as_text(message: Message) -> bytes:
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() < size:
        raise DataLossError("the graph has fields from a newer TensorFlow that only a binary file can keep")
    return text_format.MessageToBytes(message)
