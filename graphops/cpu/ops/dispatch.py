"""The CPU's binders and lowerings, which are functions of an op and a Target."""

from graphops.steps.dispatch import Bind, DispatchTable
from graphops.steps.views import COMMON_BINDERS, COMMON_LOWERINGS

__all__ = ["BINDERS", "LOWERINGS", "Bind", "binds", "lowers"]

BINDERS, LOWERINGS = DispatchTable(COMMON_BINDERS), DispatchTable(COMMON_LOWERINGS)
binds, lowers = BINDERS.add, LOWERINGS.add
