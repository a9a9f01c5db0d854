"""The dtype in which memory holds an element, and the dtype in which a kernel computes with it."""

from ops_registry.core.dtypes import HALVES

_STORED_AS = {
    "bool": "uint8",
    "float16": "uint16",
    "bfloat16": "uint16",
    "complex64": "float32",
    "complex128": "float64",
}


def stored_as(dtype: str) -> str:
    """Return the dtype that a kernel's pointer to `dtype` loads. A complex element is two of those."""
    return _STORED_AS.get(dtype, dtype)


def computed_as(dtype: str) -> str:
    """Return the dtype in which formulas see elements of `dtype`: float32 for the half types."""
    return "float32" if dtype in HALVES else dtype
