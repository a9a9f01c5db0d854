"""Ops that ask whether a variable has a value."""

import numpy as np

from ops_registry.core import Array, Dims, Input, Spec, TypeVariable, dtypes, output, port
from ops_registry.state.variables import VariableRead

__all__ = ["IsVariableInitialized", "VarIsInitializedOp"]


class InitializationQuery(VariableRead, registered=False):
    """Base of the tests for whether a variable has a value."""

    is_initialized = output(np.bool_)

    def infer(self, variable: Spec) -> Dims:
        return ()

    def reference(self, variable: Array) -> bool:
        """Return True: a reference implementation is only ever given a variable that has a value."""
        return True


class VarIsInitializedOp(InitializationQuery):
    """Initialisation test: whether a resource variable has a value, so that reading it would succeed.

    A session runs a variable's initializer by itself, so a variable that has one counts as initialised from the start.
    """

    resource: Input = port(dtypes.resource)


class IsVariableInitialized(InitializationQuery):
    """Initialisation test: whether a reference variable has a value, as `VarIsInitializedOp` tells for a resource."""

    ref: Input = port(TypeVariable("dtype"))
