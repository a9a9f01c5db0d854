"""What holds for the memory of any device."""

from math import prod

from ops_registry import ResourceExhaustedError
from ops_registry.core import Array, Spec
from ops_registry.core.scope import Origin

ALIGNMENT = 64  # a cache line, and the widest vector
MAX_BYTES = 1 << 46  # more than any machine has, and far from overflowing an address


def check_fits_in_memory(spec: Spec, origin: Origin) -> None:
    if prod(filter(None, spec.shape or ())) * spec.dtype.itemsize > MAX_BYTES:
        raise origin.blame(ResourceExhaustedError(f"{spec} is too large for any memory"))


def address_of(array: Array) -> int:
    return int(array.ctypes.data)
