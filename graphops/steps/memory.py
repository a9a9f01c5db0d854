"""Alignment, addresses and size limits, which hold for the memory of any device."""

from ops_registry import ResourceExhaustedError
from ops_registry.core import Array, Spec
from ops_registry.core.limits.memory import MAX_BYTES, require_array
from ops_registry.core.scope import Origin

__all__ = ["ALIGNMENT", "MAX_BYTES", "address_of", "check_fits_in_memory"]

ALIGNMENT = 64  # a cache line, and the widest vector


def check_fits_in_memory(spec: Spec, origin: Origin, *, now: bool = True) -> None:
    """Refuse a node's tensor that the host has no memory for: `now`, or else even with all of it free."""
    try:
        require_array(spec, now=now)
    except ResourceExhaustedError as error:
        raise origin.blame(error) from None


def address_of(array: Array) -> int:
    return int(array.ctypes.data)
