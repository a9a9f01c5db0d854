"""Build, load and run TensorFlow graphs without TensorFlow."""

from graphops.autodiff import gradients
from graphops.formats.graph_files import read_graph, write_graph
from graphops.runtime.model import Model, Signature, load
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
    "gradients",
    "load",
    "name_scope",
    "ops",
    "placeholder",
    "read_graph",
    "variable",
    "while_loop",
    "write_graph",
]
