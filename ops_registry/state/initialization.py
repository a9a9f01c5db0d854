"""Ops that ask whether a variable has a value."""

import numpy as np

from ops_registry.core import Array, Dims, Input, Spec, TypeVariable, dtypes, output, port
from ops_registry.state.variables import VariableRead

__all__ = ["IsVariableInitialized", "VarIsInitializedOp"]


class InitializationQuery(VariableRead, registered=False):
    """A session runs an initializer by itself, so a variable that has one counts as initialised from the start."""

    is_initialized = output(np.bool_)

    def infer(self, variable: Spec) -> Dims:
        return ()

    def reference(self, variable: Array) -> bool:
        """A variable that a reference is given has a value."""
        return True


class VarIsInitializedOp(InitializationQuery):
    """Whether reading a resource variable would succeed."""

    resource: Input = port(dtypes.resource)


class IsVariableInitialized(InitializationQuery):
    """Whether reading a reference variable would succeed."""

    ref: Input = port(TypeVariable("dtype"))
