import numpy as np
import pytest

from graphops import InvalidArgumentError
from ops_registry.core import dtypes
from ops_registry.core.arrays import as_array


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (np.int64([1, -2]), "int8", [1, -2]),
        (np.array([1.5], ">f8"), "float32", [1.5]),
        ([2.0, True], "uint8", [2, 1]),
        ([0, 1], "bool", [False, True]),
        (1 + 0j, "float32", 1.0),
        ([np.inf], "float16", [np.inf]),
        ([1, 2**64 - 1], "uint64", [1, 2**64 - 1]),
        (np.array([1, 2], object), "int32", [1, 2]),
        ([0.5], "bfloat16", [0.5]),
        (["é", b"a\0"], "string", ["é".encode(), b"a\0"]),
        (np.array([["a"], ["bc"]]), "string", [[b"a"], [b"bc"]]),
        ("", "string", b""),
        ([], "string", []),
    ],
)
def test_a_conversion_keeps_the_meaning(value, dtype, expected):
    array = as_array(value, dtypes.as_dtype(dtype))
    assert array.dtype == dtypes.as_dtype(dtype)
    assert array.tolist() == expected


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (2.5, "int32"),
        (2**40, "int32"),
        (2**70, "int64"),
        (2.0**63, "int64"),
        (-1, "uint64"),
        (np.uint64(2**63), "int64"),
        (np.nan, "int32"),
        (2, "bool"),
        (1e300, "float32"),
        (1j, "float64"),
        ("1", "float32"),
        (None, "float32"),
        ([[1], [1, 2]], "int32"),
        (1, "string"),
        (np.ma.masked_array([1.0], [True]), "float32"),
    ],
)
def test_a_conversion_that_would_lose_meaning_is_refused(value, dtype):
    with pytest.raises(InvalidArgumentError):
        as_array(value, dtypes.as_dtype(dtype))
