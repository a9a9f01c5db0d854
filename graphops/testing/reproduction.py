"""Writing a reproducer: a short program that repeats a failed check."""

import tempfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from graphops.testing.sampling import Sample
from ops_registry import Operation, ops
from ops_registry.core import dtypes

_LARGEST_LITERAL = 2000  # elements; a larger array is saved in a file


def reproduction(op_class: type[Operation], sample: Sample | int, options: Mapping[str, Any]) -> str:
    """Return a program that checks one sample again: a Sample, or the position of a registered one."""
    lines = ["from graphops.testing import Sample, check_op, samples_of"]

    def spelled(value: Any) -> str:
        if isinstance(value, np.ndarray | np.generic):
            lines.append(
                "import numpy as np\nfrom numpy import inf, nan\nfrom ops_registry.core.dtypes import as_dtype"
            )
            return _array(np.asarray(value))
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(spelled, value))}]"
        if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
            return repr(dtypes.name_of(dtypes.as_dtype(value)))
        if is_dataclass(value) and not isinstance(value, type):
            members = (f"{field.name}={spelled(getattr(value, field.name))}" for field in fields(value))
            return f"{spelled(type(value))}({', '.join(members)})"
        if callable(value):
            if value.__module__ not in ("__main__", "builtins") and "<" not in value.__qualname__:
                lines.append(f"from {value.__module__} import {value.__qualname__.partition('.')[0]}")
                return str(value.__qualname__)
            name = str(value.__name__).replace("<lambda>", "your_lambda")
            if value.__module__ != "builtins":
                lines.append(f"# Define {name} here: it cannot be imported.")
            return name
        if isinstance(value, float | complex) and not np.isfinite(value):
            return f"{type(value).__name__}('{value}')"
        return repr(value)

    op = repr(op_class.type) if getattr(ops, op_class.type, None) is op_class else spelled(op_class)
    if isinstance(sample, int):
        code = f"samples_of({op}, seed={options['seed']})[{sample}]"
    else:
        code = f"Sample({', '.join(f'{name}={spelled(value)}' for name, value in sample.arguments.items())})"
        if sample.error:
            code += f".raises({spelled(sample.error)})"
        if sample.why_unlike_tensorflow:
            code += f".unlike_tensorflow(*{[sample.why_unlike_tensorflow, *sample.ports_unlike_tensorflow]})"
        if sample.why_no_gradient:
            code += f".without_gradient({sample.why_no_gradient!r})"
        if sample.why_no_resizing:
            code += f".without_resizing({sample.why_no_resizing!r})"
    keywords = "".join(f", {name}={spelled(value)}" for name, value in options.items() if value is not None)
    return "\n".join([*dict.fromkeys(lines), f"check_op({op}, [{code}]{keywords})"])


def _array(array: np.ndarray[Any, Any]) -> str:
    dtype = f"as_dtype({dtypes.name_of(dtypes.as_dtype(array.dtype))!r})"
    if array.dtype.kind == "c":
        return f"{_array(np.stack([array.real, array.imag], -1))}.view({dtype}).reshape({array.shape})"
    if array.size <= _LARGEST_LITERAL or array.dtype.hasobject:
        return f"np.array({array.ravel().tolist()}, {dtype}).reshape({array.shape})"
    with tempfile.NamedTemporaryFile(prefix="graphops-sample-", suffix=".bin", delete=False) as file:
        file.write(array.tobytes())
    return f"np.fromfile({file.name!r}, {dtype}).reshape({array.shape})"
