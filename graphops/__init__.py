"""Build, load and run TensorFlow graphs without TensorFlow."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from graphops import functional, nn
from graphops.autodiff import gradients
from graphops.formats.checkpoints import read_checkpoint
from graphops.formats.graph_files import read_graph, write_graph
from graphops.models.freezing import freeze
from graphops.models.loading import load
from graphops.models.model import Model, Signature
from graphops.models.saving import save
from graphops.runtime.session import Session
from ops_registry import (
    DataLossError,
    DeadlineExceededError,
    FailedPreconditionError,
    Graph,
    GraphOpsError,
    InvalidArgumentError,
    NotFoundError,
    Operation,
    ResourceExhaustedError,
    Tensor,
    UnimplementedError,
    Variable,
    cond,
    constant,
    control_dependencies,
    name_scope,
    ops,
    placeholder,
    variable,
    while_loop,
)

__all__ = [
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "Graph",
    "GraphOpsError",
    "InvalidArgumentError",
    "Model",
    "NotFoundError",
    "Operation",
    "ResourceExhaustedError",
    "Session",
    "Signature",
    "Tensor",
    "UnimplementedError",
    "Variable",
    "cond",
    "constant",
    "control_dependencies",
    "freeze",
    "functional",
    "gradients",
    "load",
    "name_scope",
    "nn",
    "ops",
    "placeholder",
    "read_checkpoint",
    "read_graph",
    "save",
    "variable",
    "while_loop",
    "write_graph",
]

if TYPE_CHECKING:  # To a type checker, `__getattr__` would make every misspelt name valid.
    from graphops import extend as extend
    from graphops import testing as testing
else:

    def __getattr__(name: str) -> ModuleType:
        """Import the modules for authors of ops when they are first named."""
        if name not in ("extend", "testing"):
            raise AttributeError(f"module 'graphops' has no attribute {name!r}")
        return import_module(f"graphops.{name}")
