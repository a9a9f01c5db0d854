"""The CPU's binders and lowerings, which are functions of an op and a Target."""

from graphops.steps.dispatch import Bind, Table
from graphops.steps.views import COMMON_BINDERS, COMMON_LOWERINGS

__all__ = ["BINDERS", "LOWERINGS", "Bind", "binds", "lowers"]

BINDERS, LOWERINGS = Table(COMMON_BINDERS), Table(COMMON_LOWERINGS)
binds, lowers = BINDERS.add, LOWERINGS.add
